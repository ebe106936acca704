// The commands that work on the folders of finished runs.
#pragma once

#include "harness/campaign/run.h"
#include "harness/report/run_folder.h"

namespace stridefuzz {

// Unites counts, findings and corpora. A damaged or missing shard is named, and the rest is united all the same.
ExitCode merge(std::span<const std::filesystem::path> folders, const std::filesystem::path& out);

// Writes junit.xml, summary.md and index.html. Findings do not show in its exit code.
ExitCode report(std::span<const std::filesystem::path> folders, const std::filesystem::path& out);

void write_report(const Document& united, OutFolder& out);

}  // namespace stridefuzz
