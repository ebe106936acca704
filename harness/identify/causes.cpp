#include "harness/identify/causes.h"

#include <fmt/format.h>

#include <map>
#include <set>

#include "harness/minimize/plainer_ops.h"

namespace stridefuzz {
namespace {

constexpr std::string_view kSetting = "set_";
constexpr std::string_view kResizing = "resizing";
constexpr std::string_view kStorageAround = "the storage around an operand";
constexpr std::string_view kLayoutAfterWrite = "the layout after a write";

bool is_of_class(const Pattern& call, int32_t wanted) {
  return (call.op() != nullptr ? class_of(*call.op()) : call.op_index) == wanted;
}

bool is_write(const Pattern& call) { return is_of_class(call, Pattern::kAnyWrite); }

// The last call counts in a storage of which the target may have only the first operand's elements.
bool addresses_storage_around_operand(const Signature& signature) {
  constexpr FeatureBits kPartial =
      bit(Feature::Partial) | bit(Feature::NonContiguous) | bit(Feature::Offset) | bit(Feature::SpareStorage);
  for (size_t i = 0; i < signature.earlier_count; ++i) {
    if (!is_of_class(signature.call(i), Pattern::kAnyView)) return false;
  }
  return signature.op_name().starts_with("as_strided") && (signature.call(0).needs.bits[0] & kPartial) != 0 &&
         (signature.kind == Kind::Values || signature.kind == Kind::Refuses);
}

// What a target mishandles shows in whatever call comes next, and as any kind. The first of these that a minimized
// program still needs is taken for its cause.
std::string_view mishandled_step(const Signature& signature) {
  const auto some_call = [&](size_t count, const auto& holds) {
    for (size_t i = 0; i < count; ++i) {
      if (holds(signature.call(i))) return true;
    }
    return false;
  };
  const auto has_stem = [](std::string_view stem) {
    return [=](const Pattern& call) { return call.op() != nullptr && stem_of(*call.op()) == stem; };
  };
  const auto has = [](Feature feature) { return [=](const Pattern& call) { return call.needs.has(feature); }; };
  const auto relays_out = [](const Pattern& call) {
    return is_of_class(call, Pattern::kAnyRelayout) || call.op_name() == "as_strided_";
  };
  const auto splits = [](const Pattern& call) {
    return call.op() != nullptr && call.op()->returns == Returns::Tensors;
  };
  const size_t all = signature.call_count();
  if (some_call(all, has(Feature::RaggedStorage))) return "a ragged storage";
  if (signature.kind == Kind::Accepts || signature.kind == Kind::ErrorClass) return {};
  if (some_call(all, has_stem("set"))) return kSetting;
  if (some_call(all, has_stem("resize"))) return kResizing;
  if (some_call(signature.kind == Kind::OutOfBounds ? all : all - 1, splits)) return "a piece of a split";
  const bool is_alone = signature.earlier_count == 0;
  const Op* op = signature.op();
  if (is_alone && op != nullptr && op->family == Family::ViewCopy && op->find(Role::Out) &&
      has(Feature::SharesStorage)(signature))
    return "an out in its operand's storage";
  if (addresses_storage_around_operand(signature)) return kStorageAround;
  if (is_alone) return has(Feature::Resized)(signature) && signature.kind != Kind::Refuses ? "a resized out" : "";
  if (some_call(all, has(Feature::Resized))) return kResizing;
  const bool ends_with_layout = signature.kind >= Kind::Strides && is_write(signature);
  if (ends_with_layout && !some_call(all, has(Feature::Input))) return kLayoutAfterWrite;
  if (some_call(all, relays_out)) return "a change of layout in place";
  return ends_with_layout || some_call(all - 1, is_write) ? kLayoutAfterWrite : "";
}

// The ops that are to blame: one that changes a layout in place, or else the most elaborate. A class stands for them
// only if there is nothing else.
std::set<std::string> stems_of(const Signature& signature) {
  std::map<int, std::set<std::string>> by_suspicion;
  for (size_t i = 0; i < signature.call_count(); ++i) {
    const Pattern& call = signature.call(i);
    const Op* op = call.op();
    if (op == nullptr || (signature.earlier_count > 0 && is_write(call))) {
      by_suspicion[0].insert(std::string((op != nullptr ? call.generalized() : call).op_name()) +
                             ((call.needs.bits[0] & bit(Feature::Bits)) != 0 ? " bits" : ""));
    } else {
      by_suspicion[op->family == Family::InPlaceLayout ? 4 : 1 + std::min(elaborateness(*op), 2)].insert(stem_of(*op));
    }
  }
  return by_suspicion.rbegin()->second;
}

bool mixes_dtypes(const Pattern& call) {
  std::set<FeatureBits> dtypes;
  for (size_t p = 0; p < call.op()->params.size(); ++p) {
    const Role role = call.op()->params[p].role;
    if (type_of(role) == ArgType::Ref && role != Role::Out && call.op()->params[p].name != "condition")
      dtypes.insert(call.needs.bits[p] & (bit(Feature::NotFloat32) | bit(Feature::Integral) | bit(Feature::Complex)));
  }
  return dtypes.size() > 1;
}

// Ops in one group have their layouts decided by the same code.
std::string layout_group(const Signature& signature) {
  if (signature.earlier_count > 0 || signature.op() == nullptr) return "";
  const Op& op = *signature.op();
  const std::string stem = stem_of(op);
  if (op.family == Family::Elementwise && signature.kind == Kind::Cosmetic) return "elementwise";
  if (op.family == Family::Elementwise && mixes_dtypes(signature)) return "promotion";
  if (op.find(Role::Out)) return "out";
  if (op.family == Family::Scatter || op.family == Family::Factory) return std::string(name_of(op.family));
  static const std::map<std::string_view, std::set<std::string>> groups{
      {"arithmetic", {"add", "sub", "mul", "eq", "neg", "where"}},
      {"diagonal", {"diagonal", "linalg_diagonal"}},
      {"reshaping", {"view", "view_as", "_unsafe_view", "_reshape_alias", "reshape", "reshape_as", "alias", "squeeze"}},
      {name_of(Family::Factory), {"_to_copy", "to", "flip", "clone"}}};
  for (const auto& [name, stems] : groups) {
    if (stems.contains(stem)) return std::string(name);
  }
  return "";
}

}  // namespace

std::string cause_of(const Signature& signature, const Divergence& divergence, const Target& target,
                     std::string_view layer) {
  const std::string& detail = divergence.detail;
  std::string_view step = mishandled_step(signature);
  // Where a program is functionalized, even a lone write is replaced by the functional op.
  if (step.empty() && target.style == Style::Whole && signature.kind >= Kind::Strides &&
      signature.kind != Kind::ErrorClass && is_write(signature))
    step = kLayoutAfterWrite;
  // Without strides, whatever came before has left as_strided nothing but the operand's elements.
  if (!target.contract.compares(Kind::Strides) && signature.op_name().starts_with("as_strided") &&
      target.contract.demands(signature.kind) && !signature.needs.has(Feature::Empty))
    step = kStorageAround;
  if (!step.empty()) {
    const bool is_any_layers = target.layers.empty() || step == kSetting || step == kResizing;  // none follows these
    return fmt::format("{} of {} with {}", target.contract.demands(signature.kind) ? "error" : "note",
                       is_any_layers ? "" : layer, step);
  }
  if (signature.kind == Kind::Accepts) return fmt::format("accepts {}", signature.needs.reason());
  if (signature.kind == Kind::ErrorClass) return detail.substr(0, detail.find('('));
  // An op that forgets 0-d operands may miss their dim, or give any wrong result.
  const bool may_forget_scalars = signature.kind == Kind::Refuses
                                      ? detail.find("out of range") != std::string::npos
                                      : signature.kind == Kind::Values || signature.kind == Kind::Shape;
  if (signature.earlier_count == 0 && signature.op() != nullptr && signature.needs.has(Feature::ZeroD) &&
      may_forget_scalars)
    return fmt::format("a 0-d operand of {}", stem_of(*signature.op()));
  if (signature.kind == Kind::Refuses) {
    // The gradients of views all become scatters, each of which words the same check for itself.
    const bool is_gradient = signature.op() != nullptr && signature.op()->family == Family::Gradient;
    return (is_gradient ? "gradient" : divergence.origin) + first_words(detail.substr(detail.find(':') + 1));
  }
  const std::string group = signature.kind >= Kind::Strides ? layout_group(signature) : "";
  return group.empty() ? "" : fmt::format("{} {}", name_of(signature.kind), group);
}

bool have_same_culprits(const Signature& a, const Signature& b) {
  const auto has_own_cause = [](const Signature& s) {
    return !mishandled_step(s).empty() || s.kind == Kind::Accepts || s.kind == Kind::ErrorClass ||
           (s.kind == Kind::Refuses && s.earlier_count == 0);
  };
  return !has_own_cause(a) && !has_own_cause(b) && stems_of(a) == stems_of(b);
}

}  // namespace stridefuzz
