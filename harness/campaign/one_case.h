// The commands that show one case to a person.
#pragma once

#include "harness/campaign/run.h"

namespace stridefuzz {

// Gives kNewError if the case diverges, in a known way or not.
ExitCode explain(const RunOptions& options, const std::filesystem::path& path);

// Prints a standalone reproducer, in "python" or "cpp".
ExitCode export_case(const RunOptions& options, const std::filesystem::path& path, std::string_view language);

}  // namespace stridefuzz
