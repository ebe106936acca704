// The inside of the libFuzzer binary. Each input is one program, on every target.
#pragma once

#include "harness/campaign/fuzzer_settings.h"
#include "harness/campaign/program_sink.h"
#include "harness/campaign/sampled_calls.h"
#include "harness/findings/signature.h"
#include "harness/generate/fuzz_callbacks.h"
#include "harness/os/shared_memory.h"

namespace stridefuzz {

class Fuzzer final {
 public:
  // Reads its settings from the environment. Exits with a message if they are bad.
  static Fuzzer* start(std::span<uint8_t, kGuidanceCounters> counters);

  // LLVMFuzzerTestOneInput. Without a job, it aborts on a divergence that no accepted case fits.
  int test(std::span<const uint8_t> input);

  InputMutator& mutator() { return mutator_; }

 private:
  Fuzzer(const FuzzerSettings& settings, const Setup& setup, Briefing briefing,
         std::span<uint8_t, kGuidanceCounters> counters);
  bool has_job() const { return settings_.job.channel_fd >= 0; }
  int test_with_samples(const Program& program, std::span<const uint8_t> input, bool is_generated);
  int test_with_rules(const Program& program, std::span<const uint8_t> input, bool is_generated);
  void follow(Program lead);
  void choose_turn();
  bool takes_starting_input(const Program& program);
  void load_known_cases(const Target& target);
  bool is_known(Program program, const Divergence& divergence) const;
  void abort_unless_known(Program program, const Divergence& divergence);

  FuzzerSettings settings_;
  const Target& target_;
  Pace pace_;
  OpPool pool_;
  bool has_rules_;
  SamplePool samples_;
  std::unique_ptr<Shared<TraitCounts>> tried_;
  std::unique_ptr<Shared<JobState>> state_;
  Channel job_;
  Novelty novelty_;
  InputMutator mutator_;
  ProgramSink sink_;
  Random random_;
  Program decoded_;
  std::vector<Symptom> known_;
  std::optional<SampledCalls> sandboxed_;  // without a job
};

}  // namespace stridefuzz
