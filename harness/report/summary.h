// What a run found, for people and as summary.json.
#pragma once

#include <filesystem>

#include "harness/identify/finding.h"
#include "harness/report/tally.h"

namespace stridefuzz {

inline constexpr int kSummaryFormat = 1;

struct TargetSummary {
  const Target* target = nullptr;
  std::string release;
  std::string host;
  Tally tally{};
  std::vector<Finding> findings;              // those listed
  std::map<std::string, std::string> scopes;  // of a sweep, by op
};

struct Summary {
  std::string command;
  uint64_t seed = 0;
  double seconds = 0;
  double cpu_seconds = 0;
  int64_t peak_job_bytes = 0;
  bool complete = true;  // not interrupted or cut short
  std::vector<TargetSummary> targets;
};

// One line: status, id, kind, and what was seen.
std::string headline(const Finding& finding, const Witness& witness);

// Counts, classes reached, skips, and for a sweep the table of ops by layout class.
std::string counts_text(const TargetSummary& summary);
std::string findings_text(const Summary& summary);

// Writes summary.json, and under findings/ a case and a script for each finding.
void write_summary(const Summary& summary, const std::filesystem::path& folder);

}  // namespace stridefuzz
