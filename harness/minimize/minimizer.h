// Shrinks a program whose last call diverges.
#pragma once

#include "harness/minimize/variants.h"

namespace stridefuzz {

// For each program, whether it still diverges in the same way.
using WhichFail = std::function<std::vector<bool>(std::span<const Program>)>;

// Each step goes down a total order, so it ends. `tuning` says how many tries it gets.
Program minimize(const Program& program, Variants& variants, const Tuning& tuning, const WhichFail& which_fail,
                 std::span<const Tier> tiers = kTiers);

}  // namespace stridefuzz
