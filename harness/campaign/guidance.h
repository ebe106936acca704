// Tells libFuzzer what a call was like. It sees no branch of libtorch, so these stand in for them.
#pragma once

#include <span>

#include "harness/identify/features.h"

namespace stridefuzz {

// libFuzzer scans them after every input, so more would cost speed.
inline constexpr size_t kGuidanceCounters = size_t{1} << 15;

// Sets a counter for each feature of each argument, and one for the outcome, each together with the op.
void signal_features(std::span<uint8_t, kGuidanceCounters> counters, const Op& op, const Features& features);

}  // namespace stridefuzz
