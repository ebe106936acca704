// The sweep command: every small case of every op.
#pragma once

#include "harness/campaign/run.h"
#include "harness/generate/scope.h"

namespace stridefuzz {

ExitCode sweep(const RunOptions& options, const JobOptions& jobs, SweepScope scope);

}  // namespace stridefuzz
