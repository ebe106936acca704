#include "harness/identify/signature.h"

#include <fmt/format.h>

#include <sstream>

#include "harness/cases/case.h"
#include "harness/cases/encoding.h"
#include "harness/cases/spelling.h"

namespace stridefuzz {
namespace {

constexpr std::string_view kRefused = "refused";

// The names of Features::bits.
std::vector<std::string_view> slot_names(const Op* op) {
  std::vector<std::string_view> names(Features::kResult + 1);
  for (size_t i = 0; op != nullptr && i < op->params.size(); ++i) names[i] = op->params[i].name;
  names.back() = "result";
  return names;
}

}  // namespace

std::string to_text(const Signature& signature) {
  std::string text = fmt::format("{} {}", signature.op_name(), name_of(signature.kind));
  const std::vector<std::string_view> slots = slot_names(signature.op());
  for (size_t slot = 0; slot < slots.size(); ++slot) {
    for (size_t f = 0; f < std::size(kFeatureNames); ++f) {
      if ((signature.needs.bits[slot] >> f & 1) != 0) text += fmt::format(" {}:{}", slots[slot], kFeatureNames[f]);
    }
  }
  if (!signature.needs.reason().empty()) text += fmt::format(" {}:{}", kRefused, signature.needs.reason());
  return text;
}

Signature parse_signature(std::string_view text) {
  const auto unknown = [](std::string_view what, std::string_view word) {
    return InputError(fmt::format("expected {} in the signature, but found '{}'", what, word));
  };
  std::istringstream words{std::string(text)};
  std::string op_name;
  std::string kind_name;
  words >> op_name >> kind_name;
  const Op* op = find_op(op_name);
  if (op == nullptr && op_name != "*") throw unknown("an op", op_name);
  const auto kind = enum_named<Kind>(kKindNames, kind_name);
  if (!kind) throw unknown("a kind of finding", kind_name);
  Signature signature{op != nullptr ? static_cast<int32_t>(op->index) : Signature::kAnyOp, *kind, {}};
  for (std::string word; words >> word;) {
    const std::string slot_name = word.substr(0, word.find(':'));
    const std::string feature_name = word.substr(std::min(slot_name.size() + 1, word.size()));
    const auto slot = enum_named<size_t>(slot_names(op), slot_name);
    const auto feature = enum_named<Feature>(kFeatureNames, feature_name);
    if (slot_name == kRefused) {
      signature.needs.set_reason(feature_name);
    } else if (slot && feature) {
      signature.needs.bits[*slot] |= bit(*feature);
    } else {
      throw unknown("argument:feature", word);
    }
  }
  return signature;
}

std::string finding_id(std::string_view target, const Signature& signature) {
  Signature essential{signature.op_index, signature.kind, signature.needs.marks()};
  // Of the cause that all ops share, any refusal is as typical as another.
  if (signature.op() == nullptr && signature.is_half_done()) essential.needs = {};
  const std::string essence = to_text(essential);
  std::string id = fmt::format("{}-{}-{:06x}", target, signature.op() != nullptr ? signature.op_name() : "any",
                               stable_hash(essence) >> 8);
  std::replace(id.begin(), id.end(), ':', '-');
  return id;
}

}  // namespace stridefuzz
