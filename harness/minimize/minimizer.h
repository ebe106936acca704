// Shrinks a program whose last call diverges.
#pragma once

#include "harness/minimize/variants.h"

namespace stridefuzz {

// For each program, whether it still diverges in the same way.
using WhichFail = std::function<std::vector<bool>(std::span<const Program>)>;

// Each step goes down a total order, so it ends. It knows nothing of what a try costs: the pace says how many it gets.
// Tries go first to the variants with fewer ops and fewer marks, which say most about a bug.
Program minimize(const Program& program, Variants& variants, const Pace& pace, const WhichFail& which_fail,
                 std::span<const Tier> tiers = kTiers);

}  // namespace stridefuzz
