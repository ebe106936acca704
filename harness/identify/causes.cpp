#include "harness/identify/causes.h"

#include <fmt/format.h>

#include <map>
#include <set>

#include "harness/minimize/plainer_ops.h"

namespace stridefuzz {
namespace {

// The ops that are to blame: one that changes a layout in place, or else the most elaborate. A class stands for them
// only if there is nothing else.
std::set<std::string> stems_of(const Signature& signature) {
  std::map<int, std::set<std::string>> by_suspicion;
  for (size_t i = 0; i < signature.call_count(); ++i) {
    const Pattern& call = signature.call(i);
    const Op* op = call.op();
    if (call.op_index == Pattern::kAnyRelayout ||
        (op != nullptr && signature.earlier_count > 0 && class_of(*op) == Pattern::kAnyRelayout)) {
      by_suspicion[4].insert("*relayout");
    } else if (op == nullptr || (signature.earlier_count > 0 && signature.kind >= Kind::Strides &&
                                 class_of(*op) == Pattern::kAnyWrite)) {
      by_suspicion[0].insert(std::string((op != nullptr ? call.generalized() : call).op_name()) +
                             ((call.needs.bits[0] & bit(Feature::Bits)) != 0 ? " bits" : ""));
    } else {
      by_suspicion[op->family == Family::InPlaceLayout ? 4 : 1 + std::min(elaborateness(*op), 2)].insert(stem_of(*op));
    }
  }
  return by_suspicion.rbegin()->second;
}

std::string layout_group(const Op& op) {
  const std::string stem = stem_of(op);
  if (op.find(Role::Out)) return "out";
  if (op.family == Family::Scatter || op.family == Family::Factory) return std::string(name_of(op.family));
  return stem == "add" || stem == "sub" || stem == "mul" || stem == "eq" || stem == "neg" ? "arithmetic" : "";
}

}  // namespace

std::string cause_of(const Signature& signature, const Divergence& divergence) {
  const std::string& detail = divergence.detail;
  if (signature.kind == Kind::Accepts) return fmt::format("accepts {}", signature.needs.reason());
  if (signature.kind == Kind::ErrorClass) return detail.substr(0, detail.find('('));
  if (signature.kind == Kind::Refuses) return divergence.origin + first_words(detail.substr(detail.find(':') + 1));
  const bool is_one_layout =
      signature.kind >= Kind::Strides && signature.earlier_count == 0 && signature.op() != nullptr;
  const std::string group = is_one_layout ? layout_group(*signature.op()) : "";
  return group.empty() ? "" : fmt::format("{} {}", name_of(signature.kind), group);
}

// A single refused call is told from another by its cause alone.
bool have_same_culprits(const Signature& a, const Signature& b) {
  const auto has_own_cause = [](const Signature& s) {
    return s.kind == Kind::Accepts || s.kind == Kind::ErrorClass || (s.kind == Kind::Refuses && s.earlier_count == 0);
  };
  return !has_own_cause(a) && !has_own_cause(b) && stems_of(a) == stems_of(b);
}

}  // namespace stridefuzz
