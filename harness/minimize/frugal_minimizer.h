// Shrinks a program on a target where every try is dear.
#pragma once

#include <functional>

#include "harness/targets/targets.h"

namespace stridefuzz {

// For each program, whether it still diverges in the same way.
using WhichFail = std::function<std::vector<bool>(const std::vector<Program>&)>;

struct Shrinking {
  bool keeps_last_op = false;  // it may only become a twin
  size_t width = 1;            // variants that are tried at once
};

// A signature is made of ops and marks, so tries go to the variants that have fewer of those, a few to each, and only
// the target's `polish` to smaller numbers.
Program minimize_frugally(const Program& program, const Target& target, Budget budget, Shrinking shrinking,
                          const WhichFail& which_fail);

}  // namespace stridefuzz
