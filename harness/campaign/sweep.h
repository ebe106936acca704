// The sweep command: every small case of every op.
#pragma once

#include "harness/campaign/run.h"

namespace stridefuzz {

enum class SweepScope : uint8_t { Quick, Full };

// About how many calls each op may take.
int64_t calls_per_op(SweepScope scope);

ExitCode sweep(const RunOptions& options, const JobOptions& jobs, SweepScope scope);

}  // namespace stridefuzz
