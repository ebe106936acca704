// Changes to a call that must not matter, and the plain values on which no such change can hide a wrong layout.
#pragma once

#include "harness/trace/values.h"

namespace stridefuzz {

struct Variation {
  enum class Move : uint8_t {
    None,
    Nudge,           // each number but 0 by a few ulps, which are never finer than float32's
    NudgeWithZeros,  // and 0 to a tiny number, which breaks ties among zeros
    Step,            // by about a part in 256, which changes how every later step of the op rounds
    LongStep,        // by about a part in 32, and in some draws all upward
    Root,            // each magnitude to its square root, `draw` times, which keeps 0, 1 and the infinities
  };

  Move move = Move::None;
  uint64_t draw = 0;  // decides how far each number moves; with 0, all move away from zero
  int sign = 1;       // -1 makes the opposite moves
  bool in_float64 = false;
  bool on_one_thread = false;
  uint64_t seed = 0;   // is added to the call's own
  uint64_t order = 0;  // of the terms that the call accumulates at an index

  bool changes_operands() const { return move != Move::None || in_float64; }
};

// Of the call's floating operand number `operand`. The call's largest operand has `terms` elements.
Values varied(Values values, const Variation& variation, size_t operand, int64_t terms);

// As many floating values that are distinct, well apart, and away from poles and jumps. Each keeps its sign and the
// tensor keeps its side of 1, so that most ops still accept them.
Values plain_values(Values values, size_t operand);

}  // namespace stridefuzz
