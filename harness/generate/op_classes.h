// Which ops are alike: by what they do to their operand, and by name.
#pragma once

#include <string>

#include "reference/program/op.h"

namespace stridefuzz {

// Relayout is for the in-place variants of views, such as t_.
enum class OpClass : uint8_t { Other, View, Write, Copy, Relayout };

OpClass class_of(const Op& op);

// What the layers of models do. Compilers treat each of these apart, and fuse one with the next.
enum class Computation : uint8_t {
  Pointwise,
  Reduction,
  Product,
  Convolution,
  Norm,
  Pooling,
  Padding,
  Indexing,
  Rearranging,
  Joining,
  Other
};
inline constexpr size_t kComputationCount = static_cast<size_t>(Computation::Other) + 1;

// Told by the op's tags and by the names of its parameters.
Computation computation_of(const Op& op);

// What variants have in common: "unfold" for unfold_copy.out, "add" for add_.Tensor.
std::string stem_of(const Op& op);

}  // namespace stridefuzz
