// How a run ends: whether its work was done, its exit code, and the last line that it prints.
#pragma once

#include "harness/oracle/targets.h"
#include "harness/report/run_folder.h"

namespace stridefuzz {

enum ExitCode : uint8_t { kNothingNew = 0, kNewError = 1, kBadInput = 2, kCouldNotRun = 3 };

// A line for each way in which the run compared too little to pass. `ops` are the names given to --ops, and `targets`
// those of the run.
std::vector<std::string> undone_work(const Document& summary, std::span<const std::string> ops,
                                     std::span<const Target* const> targets);

ExitCode exit_code_of(const Document& summary);

// "Compared: 1,200 calls of 3 ops; skipped: 7."
std::string amount_text(const Document& summary);

// How the run ended, how much it compared, and what to do next. Its files are in `out`.
std::string verdict_text(const Document& summary, const std::filesystem::path& out,
                         const std::filesystem::path& corpus);

}  // namespace stridefuzz
