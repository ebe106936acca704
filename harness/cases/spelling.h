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

// The ops that a name may mean: one for `slice.Tensor` or `view.default`, every overload for `slice`.
// `aten.`, `aten::`, `torch.ops.aten.` and `torch.` may stand before it.
std::vector<const Op*> ops_named(std::string_view name);

// The message for a name that means no op.
std::string unknown_op_message(std::string_view name);

}  // namespace stridefuzz
