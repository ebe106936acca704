// What a run found, for people and as summary.json.
#pragma once

#include <filesystem>
#include <map>

#include "harness/findings/finding.h"
#include "harness/report/causes.h"
#include "harness/report/coverage.h"
#include "harness/worker/tally.h"

namespace stridefuzz {

inline constexpr int kSummaryFormat = 1;

struct TimelinePoint {
  double seconds = 0;
  int64_t calls = 0;
  int64_t coverage = 0;
  int64_t blocks = 0;  // of libtorch and the loaded libraries; none if they are not watched
};

struct TargetSummary {
  const Target* target = nullptr;
  std::string release;
  std::string host;
  std::string against;  // what the baseline is; empty without one
  Tally tally{};
  OpPool chosen;
  std::vector<Finding> findings;              // those listed
  std::map<std::string, std::string> scopes;  // of a sweep, by op
  std::vector<TimelinePoint> timeline;
  std::string instruction_set;
  std::map<size_t, std::string> excuses;  // by op: why the last call of one without a rule was not compared
  std::vector<std::string> declared_unsupported;

  int64_t blocks() const { return timeline.empty() ? 0 : timeline.back().blocks; }
};

struct Summary {
  std::string command;
  uint64_t seed = 0;
  double seconds = 0;
  double cpu_seconds = 0;
  int64_t peak_job_bytes = 0;
  bool complete = true;  // not interrupted or cut short
  bool strict = false;
  int64_t started = 0;  // in seconds since 1970
  int shard = 1;
  int shards = 1;
  std::vector<std::string> ops;       // as given
  std::vector<std::string> troubles;  // what could not be run or judged
  std::vector<TargetSummary> targets;

  // Of repro.
  std::string verdict;
  std::string minimized;
  std::vector<std::string> unchecked;
  // Of bisect: each release, and whether it has the finding.
  std::vector<std::pair<std::string, std::string>> releases;
};

Coverage coverage_of(const TargetSummary& summary);

// One line: status, id, kind, and what was seen.
std::string headline(const Finding& finding, const Witness& witness);

// Counts and skips. With `verbose`, also the classes of layouts that were reached, and for a sweep those of each op.
std::string counts_text(const TargetSummary& summary, bool verbose);
std::string findings_text(const Summary& summary);

// What summary.json holds. `files` gets a case, a script and a text for the tracker for each finding.
Document summary_json(const Summary& summary, Files& files);

}  // namespace stridefuzz
