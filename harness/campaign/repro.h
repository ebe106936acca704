// The repro command: from a pasted bug report to a minimized case and a verdict.
#pragma once

#include "harness/campaign/run.h"

namespace stridefuzz {

// `-` is standard input. Any divergence gives kNewError, a known one or a note too.
ExitCode repro(RunOptions options, const std::filesystem::path& report);

}  // namespace stridefuzz
