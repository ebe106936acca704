// The inside of the libFuzzer binary: judges inputs, under a supervisor or alone.
#pragma once

#include "harness/campaign/feeder.h"
#include "harness/campaign/fuzzer_settings.h"
#include "harness/campaign/guidance.h"
#include "harness/generate/fuzz_callbacks.h"
#include "harness/system/channel.h"
#include "harness/system/shared_memory.h"

namespace stridefuzz {

class FuzzJob final {
 public:
  // Reads its settings from the environment. Exits with a message if they are bad.
  static FuzzJob* start(std::span<uint8_t, kGuidanceCounters> counters);

  // LLVMFuzzerTestOneInput. Alone, it aborts on a divergence that no known finding explains.
  int test(std::span<const uint8_t> input);

  InputMutator& mutator() { return mutator_; }

 private:
  FuzzJob(const FuzzerSettings& settings, std::span<uint8_t, kGuidanceCounters> counters);
  bool supervised() const { return settings_.job.channel_fd >= 0; }
  void post_known_findings();
  bool calls_a_known_fault(Program program, size_t position);
  void test_alone(const Program& program);

  FuzzerSettings settings_;
  std::unique_ptr<Shared<Board>> board_;
  std::unique_ptr<Shared<Slot>> slot_;
  Channel supervisor_;
  InputMutator mutator_;
  std::unique_ptr<Judge> judge_;
  std::unique_ptr<GuidingRecorder> recorder_;
  Program decoded_;
  std::unique_ptr<Feeder> feeder_;  // for a target that does not run in the callback
};

}  // namespace stridefuzz
