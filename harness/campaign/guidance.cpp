#include "harness/campaign/guidance.h"

#include <bit>

#include "harness/cases/encoding.h"

namespace stridefuzz {

void GuidingRecorder::compared(const Call& call, const Outcome& outcome) {
  Recorder::compared(call, outcome);
  const auto set = [&](uint64_t slot, uint64_t value) {
    const uint64_t key = (value << 16) | (call.op->index << 4) | slot;
    const size_t counter = (key * 0x9e3779b97f4a7c15) >> (64 - std::countr_zero(kGuidanceCounters));
    counters_[counter] = 1;
    if (!seen_[counter]) novelty_ = slot_.position;
    seen_[counter] = true;
  };
  // A refused call reaches no kernel, so only its reason is of interest.
  if (!features().reason().empty()) return set(Features::kResult + 1, stable_hash(features().reason()));
  for (size_t slot = 0; slot < features().bits.size(); ++slot) {
    for (FeatureBits rest = features().bits[slot]; rest != 0; rest &= rest - 1) set(slot, std::countr_zero(rest));
  }
}

}  // namespace stridefuzz
