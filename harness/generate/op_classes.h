// Which ops are alike: by what they do to their operand, and by name.
#pragma once

#include <string>

#include "reference/program/op.h"

namespace stridefuzz {

// Relayout is for the in-place twins of views, such as t_.
enum class OpClass : uint8_t { Other, View, Write, Copy, Relayout };

OpClass class_of(const Op& op);

// What twins have in common: "unfold" for unfold_copy.out, "add" for add_.Tensor.
std::string stem_of(const Op& op);

}  // namespace stridefuzz
