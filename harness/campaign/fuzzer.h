// What libFuzzer calls. Each input is one program, on every target.
#pragma once

#include <filesystem>

#include "harness/campaign/program_sink.h"
#include "harness/worker/sample_recorder.h"

namespace stridefuzz {

struct FuzzerSettings {
  Setup setup;
  OpPool ops;
  SampleLines samples;
  JobState* state = nullptr;
  TraitCounts* tried = nullptr;
  // Without a job, the process aborts on a divergence that no case in the folders `known` fits.
  const Channel* job = nullptr;
  std::vector<std::filesystem::path> known;
  bool runs_target = true;  // or else only the reference
  bool blind = false;       // every input is a fresh program
  bool follows_blocks = false;
  int64_t runs = -1;           // the process ends when it has generated this many inputs
  int64_t starting_share = 1;  // one in this many inputs of the corpus runs on the target
  uint64_t seed = 0;
};

// Before libFuzzer starts in this process. Throws an InputError if there is nothing to fuzz.
void set_up_fuzzer(FuzzerSettings settings);

// The program's name, and the flags that suit a job.
std::vector<std::string> fuzzer_command();

// Starts libFuzzer in this process. It does not return.
void run_libfuzzer(std::vector<std::string> command);

}  // namespace stridefuzz
