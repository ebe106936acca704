// Looking words up, and suggesting the right one for a misspelt one.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "reference/program/op.h"

namespace stridefuzz {

// The enumerator whose name stands at that position.
template <typename Enum>
std::optional<Enum> enum_named(std::span<const std::string_view> names, std::string_view name) {
  for (size_t i = 0; i < names.size(); ++i) {
    if (names[i] == name) return static_cast<Enum>(i);
  }
  return std::nullopt;
}

// Also by PyTorch's short names, such as `long`.
std::optional<DType> dtype_named(std::string_view name);

// "; did you mean 'x'?" if a candidate is close, or else nothing.
std::string suggestion(std::string_view word, std::span<const std::string_view> candidates);

// Names for sets of ops.
inline constexpr std::string_view kRuledOps = "ruled";
inline constexpr std::string_view kAllOps = "all";

// The ops that a name may mean: one for `slice.Tensor` or `view.default`, every overload for `slice`, and all that
// fit a pattern such as `mylib::*`. `aten.`, `aten::`, `torch.ops.aten.` and `torch.` may stand before it.
bool is_named(const Op& op, std::string_view name);
std::vector<const Op*> named_among(std::span<const Op* const> ops, std::string_view name);
std::vector<const Op*> ruled_ops_named(std::string_view name);

// A name that is no pattern means ops without a rule only if it means none that has one.
std::vector<const Op*> ops_named(std::string_view name);

// The message for a name that means no op.
std::string unknown_op_message(std::string_view name);

}  // namespace stridefuzz
