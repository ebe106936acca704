// Tells libFuzzer what a call was like. It sees no branch of libtorch, so these stand in for them.
#pragma once

#include <bitset>
#include <span>
#include <utility>

#include "harness/supervise/recorder.h"

namespace stridefuzz {

// libFuzzer scans them after every input, so more would cost speed.
inline constexpr size_t kGuidanceCounters = size_t{1} << 15;

// Sets a counter for each feature of each argument, or for the reason of a refusal, each together with the op.
class GuidingRecorder final : public Recorder {
 public:
  GuidingRecorder(const Board& board, Slot& slot, std::span<uint8_t, kGuidanceCounters> counters)
      : Recorder(board, slot), slot_(slot), counters_(counters) {}

  void compared(const Call& call, const Outcome& outcome) override;

  // The position of the last call that set a counter for the first time, since this was last asked.
  std::optional<size_t> take_novelty() { return std::exchange(novelty_, std::nullopt); }

 private:
  const Slot& slot_;
  std::span<uint8_t, kGuidanceCounters> counters_;
  std::bitset<kGuidanceCounters> seen_;
  std::optional<size_t> novelty_;
};

}  // namespace stridefuzz
