#include "harness/campaign/nightly.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <random>

#include "harness/campaign/gathering.h"
#include "harness/campaign/replay.h"
#include "harness/campaign/sweep.h"
#include "harness/os/interrupt.h"
#include "harness/os/scratch.h"
#include "harness/report/conformance.h"

namespace stridefuzz {
namespace {

namespace fs = std::filesystem;

constexpr double kDefaultNightSeconds = 600;
constexpr double kShareOfSweep = 0.35;
// Replaying is never cut short, and leaves the others at least this much.
constexpr double kLeastShareLeft = 0.25;

// Only by running its cases can a finding of the earlier run be called fixed.
std::vector<fs::path> cases_of(const RunFolder& baseline) {
  std::vector<fs::path> cases;
  for (const Document& finding : baseline.summary["findings"]) {
    if (finding["status"] != "new" && finding["status"] != "known") continue;
    for (const Document& signature : finding["signatures"])
      cases.push_back(baseline.path / signature["case"].get<std::string>());
  }
  return cases;
}

void print_changes(const Document& changes) {
  for (const char* key : {"fixed", "new"}) {
    for (const Document& id : changes[key]) fmt::print("{} since the earlier run: {}\n", key, id.get<std::string>());
  }
  fmt::print("since the earlier run: {} new, {} still there, {} fixed\n", changes["new"].size(),
             changes["still"].size(), changes["fixed"].size());
}

}  // namespace

ExitCode nightly(const RunOptions& options, const JobOptions& jobs, const FuzzOptions& fuzzing,
                 const fs::path& baseline) {
  const Clock::time_point start = Clock::now();
  Run run("nightly", options);
  run.take_shard(jobs);
  run.check_ops(jobs.ops);
  run.check_before_beginning([&] { load_seeds(options.corpus); });
  if (!options.out.empty()) run.out().check(kReportNames);
  const std::optional<RunFolder> earlier =
      baseline.empty() ? std::nullopt : std::optional(load_run_folder(baseline, /*may_be_earlier=*/true));
  const fs::path out = run.options().out;
  const Scratch scratch;
  const fs::path& steps = scratch.path();
  const auto step = [&](const char* name) {
    RunOptions own = run.options();
    own.out = steps / name;
    own.night = &run;
    own.samples.clear();
    own.written_corpus = run.written_corpus();
    return own;
  };
  const double budget = fuzzing.seconds.value_or(kDefaultNightSeconds);
  FuzzOptions settled = fuzzing;
  settled.seed = fuzzing.seed.value_or(std::random_device()());

  const bool failed =
      replay_regressions(step("replay"), earlier ? cases_of(*earlier) : std::vector<fs::path>{}, jobs.ops) == kNewError;
  const double left = std::max(budget - seconds_since(start), kLeastShareLeft * budget);
  const Clock::time_point replayed = Clock::now();
  bool goes_on = !interrupted() && !(failed && jobs.fail_fast);
  if (goes_on)
    goes_on =
        sweep(step("sweep"), jobs, SweepScope::Quick, SweepLimit{kShareOfSweep * left, *settled.seed}) != kNewError ||
        !jobs.fail_fast;
  settled.seconds = std::max(left - seconds_since(replayed), kLeastShareLeft * left);
  const bool was_cut_short = interrupted();
  if (goes_on && !was_cut_short) fuzz(step("fuzz"), jobs, settled);

  std::vector<RunFolder> runs;
  for (const char* name : {"replay", "sweep", "fuzz"}) {
    if (fs::exists(steps / name)) runs.push_back(load_run_folder(steps / name));
  }
  Document united = unite(runs);
  united.erase("parts");
  united.update({{"command", "nightly"}, {"seed", *settled.seed}});
  if (jobs.shards > 1) united["shard"] = {{"index", jobs.shard}, {"count", jobs.shards}, {"ops", jobs.ops}};
  if (was_cut_short && united["troubles"].empty()) united["troubles"].push_back("a signal cut the nightly short");
  if (earlier) compare_with_baseline(united, earlier->summary);
  fmt::print("\nnightly: {}\n", status_counts(united));
  for (const Document& target : united["targets"]) {
    const Coverage coverage = coverage_of(target);
    if (!coverage.chosen.empty()) fmt::print("{}: {}\n", target["name"].get<std::string>(), coverage_text(coverage));
  }
  run.note_undone_work(united);
  if (earlier) print_changes(united["since_baseline"]);
  run.deliver(united, [&] {
    write_report(united, run.out());
    const Files files = gather_files(united);
    write_run_folder(united, files, run.out());
  });
  run.console().line(verdict_text(united, out, options.corpus));
  return exit_code_of(united);
}

}  // namespace stridefuzz
