// The commands that run given cases.
#pragma once

#include "harness/campaign/run.h"

namespace stridefuzz {

// Files, or folders of *.case files. With none, the known findings and the corpus's regressions.
ExitCode replay(const RunOptions& options, const std::vector<std::filesystem::path>& paths);

// The regressions of the chosen targets, and those of the further cases that are not among them.
// If any ops are named, only the cases that call one of them.
ExitCode replay_regressions(const RunOptions& options, const std::vector<std::filesystem::path>& further,
                            std::span<const std::string> ops);

// Prints the minimized case on stdout. Any divergence gives kNewError, a known one too.
ExitCode minimize_case(const RunOptions& options, const std::filesystem::path& path);

}  // namespace stridefuzz
