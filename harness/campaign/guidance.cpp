#include "harness/campaign/guidance.h"

#include <bit>

#include "harness/cases/encoding.h"

namespace stridefuzz {

void signal_features(std::span<uint8_t, kGuidanceCounters> counters, const Op& op, const Features& features) {
  const auto signal = [&](uint64_t slot, uint64_t value) {
    const uint64_t key = (value << 16) | (op.index << 4) | slot;
    counters[(key * 0x9e3779b97f4a7c15) >> (64 - std::countr_zero(kGuidanceCounters))] = 1;
  };
  // A refused call reaches no kernel, so only its reason is of interest.
  if (!features.reason().empty()) return signal(Features::kResult + 1, stable_hash(features.reason()));
  for (size_t slot = 0; slot < features.bits.size(); ++slot) {
    for (FeatureBits rest = features.bits[slot]; rest != 0; rest &= rest - 1) signal(slot, std::countr_zero(rest));
  }
}

}  // namespace stridefuzz
