// Shrinks a program on a target where every try is dear.
#pragma once

#include <functional>
#include "harness/targets/targets.h"

namespace stridefuzz {

// For each program, whether it still diverges in the same way.
using WhichFail = std::function<std::vector<bool>(const std::vector<Program>&)>;

// A signature is made of ops and marks, so tries go to the variants that have fewer of those, a few to each, and only
// the target's `polish` to smaller numbers. With `keeps_last_op`, the last call's op may only become a twin.
Program minimize_frugally(Program program, const Target& target, Budget budget, bool keeps_last_op, const WhichFail& which_fail);

}  // namespace stridefuzz
