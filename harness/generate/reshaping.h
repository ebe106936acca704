// The same calls on inputs of other sizes.
#pragma once

#include "reference/program/interpreter.h"

namespace stridefuzz {

// A few valid programs in which one size of the inputs has grown, or has moved to or from 0 or 1.
// The same program always gives the same ones.
std::vector<Program> on_other_shapes(const Program& program, Budget budget);

// For a case of real size: all sizes made small at once, and each on its own. Some may be invalid.
std::vector<Program> on_small_shapes(const Program& program);

}  // namespace stridefuzz
