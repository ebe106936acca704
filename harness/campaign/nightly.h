// The nightly command: replay, sweep, fuzz and report within a time budget.
#pragma once

#include "harness/campaign/fuzz.h"

namespace stridefuzz {

// `baseline` is the folder of an earlier run, or empty.
ExitCode nightly(const RunOptions& options, const JobOptions& jobs, const FuzzOptions& fuzzing,
                 const std::filesystem::path& baseline);

}  // namespace stridefuzz
