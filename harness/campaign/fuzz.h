// The fuzz command: a campaign of libFuzzer jobs.
#pragma once

#include "harness/campaign/run.h"

namespace stridefuzz {

struct FuzzOptions {
  std::optional<double> seconds;  // 60 if neither this nor `runs` is given
  std::optional<int64_t> runs;    // programs to generate, for each target
  std::optional<uint64_t> seed;
  bool blind = false;
};

// The cases that a campaign starts from. Throws an InputError for a malformed one.
std::vector<Program> load_seeds(const std::filesystem::path& corpus);

ExitCode fuzz(const RunOptions& options, JobOptions jobs, const FuzzOptions& fuzzing);

}  // namespace stridefuzz
