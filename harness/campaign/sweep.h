// The sweep command: every small case of every op.
#pragma once

#include "harness/campaign/run.h"
#include "harness/generate/scope.h"

namespace stridefuzz {

// A sweep that may not get through starts at another op each time.
struct SweepLimit {
  double seconds = 0;
  uint64_t start = 0;
};

ExitCode sweep(const RunOptions& options, const JobOptions& jobs, SweepScope scope,
               std::optional<SweepLimit> limit = std::nullopt);

}  // namespace stridefuzz
