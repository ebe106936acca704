// The prune command: keeps of a corpus's evolving inputs those that add coverage.
#pragma once

#include "harness/campaign/run.h"

namespace stridefuzz {

// Seeds and regressions are never touched.
ExitCode prune(const std::filesystem::path& corpus);

}  // namespace stridefuzz
