#include "harness/campaign/run.h"

#include <fmt/format.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <ctime>

#include "harness/os/interrupt.h"
#include "harness/report/regressions.h"
#include "harness/target/worker.h"

namespace stridefuzz {

namespace fs = std::filesystem;

namespace {

fs::path new_run_folder(const std::string& command) {
  const std::time_t now = std::time(nullptr);
  std::array<char, 32> stamp{};
  std::strftime(stamp.data(), stamp.size(), "%Y%m%d-%H%M%S", std::gmtime(&now));
  return fs::path("reports/runs") / fmt::format("{}-{}-{}", stamp.data(), command, getpid());
}

double cpu_seconds_so_far() {
  double total = 0;
  for (const auto who : {RUSAGE_SELF, RUSAGE_CHILDREN}) {
    rusage usage{};
    getrusage(who, &usage);
    for (const timeval& time : {usage.ru_utime, usage.ru_stime})
      total += static_cast<double>(time.tv_sec) + (1e-6 * static_cast<double>(time.tv_usec));
  }
  return total;
}

void require_folder_or_nothing(const fs::path& path, std::string_view option) {
  if (fs::exists(path) && !fs::is_directory(path))
    throw InputError(fmt::format("{} {}: expected a folder, but this is a file", option, path.string()));
}

}  // namespace

Run::Run(std::string command, RunOptions options) : options_(std::move(options)) {
  if (all_ops().size() > kMaxOps) throw std::logic_error("the op table has outgrown kMaxOps");
  summary_.command = std::move(command);
  summary_.started = std::time(nullptr);
  summary_.strict = options_.strict;
  targets();
  if (!options_.python.empty()) options_.python = find_python(options_.python);
  if (!options_.against.empty()) options_.against = find_python(options_.against, "--against");
  for (std::string& library : options_.libraries) {
    if (!fs::is_regular_file(library)) throw InputError(fmt::format("--load {}: there is no such file", library));
    library = fs::absolute(library).lexically_normal();
  }
  for (const std::string& folder : options_.known) {
    if (folder != "none" && !fs::is_directory(folder))
      throw InputError(fmt::format("--known {}: expected a folder, or none", folder));
  }
  if (options_.out.empty()) options_.out = new_run_folder(summary_.command);
  require_folder_or_nothing(options_.corpus, "--corpus");
  require_folder_or_nothing(options_.out, "--out");
  // Better to learn it now than after a night's run.
  fs::path existing = fs::absolute(options_.out);
  while (!fs::exists(existing)) existing = existing.parent_path();
  if (!fs::is_directory(existing) || access(existing.c_str(), W_OK) != 0) {
    throw InputError(fmt::format("--out {}: cannot write in {}", options_.out.string(), existing.string()));
  }
  cpu_seconds_before_ = cpu_seconds_so_far();
  catch_interrupts();
}

std::vector<const Target*> Run::targets() const {
  std::vector<const Target*> targets;
  const auto add = [&](const Target& target) {
    if (std::find(targets.begin(), targets.end(), &target) == targets.end()) targets.push_back(&target);
  };
  for (const std::string& name : options_.targets) {
    if (name != "all") add(target_named(name));
    for (const Target& target : all_targets()) {
      if (name == "all" && target.comes_with_torch()) add(target);
    }
  }
  if (targets.empty()) targets.push_back(&target_named("eager"));
  return targets;
}

std::vector<const Target*> Run::targets_for(const Labels& labels) const {
  return options_.targets.empty() && !labels.target.empty() ? std::vector{&target_named(labels.target)} : targets();
}

std::string Run::python_for(const Labels& labels, const Target& target) const {
  return options_.python.empty() && labels.host == "python" && labels.target == target.name ? default_python()
                                                                                            : options_.python;
}

void Run::take_shard(const JobOptions& jobs) {
  summary_.shard = jobs.shard;
  summary_.shards = jobs.shards;
  summary_.ops = jobs.ops;
  if (jobs.shards > 1 && options_.written_corpus.empty()) options_.written_corpus = options_.out / "corpus";
}

std::vector<fs::path> Run::known_folders() const {
  if (options_.known.empty()) return {accepted_folder(options_.corpus), shipped_findings()};
  std::vector<fs::path> folders;
  for (const std::string& folder : options_.known) {
    // People name a corpus as readily as its regressions.
    if (folder != "none") folders.insert(folders.end(), {folder, accepted_folder(folder)});
  }
  return folders;
}

bool Run::has_baseline() const {
  const std::string& command = summary_.command;
  return !known_folders().empty() && command != "explain" && command != "export" && command != "bisect";
}

void Run::could_not(const std::string& message) {
  summary_.troubles.push_back(message);
  console_.warning(message);
}

ExitCode Run::finish(bool brief) {
  summary_.seconds = seconds_since(started_);
  summary_.cpu_seconds = cpu_seconds_so_far() - cpu_seconds_before_;
  summary_.complete = summary_.complete && !interrupted();
  bool failed = false;
  for (const TargetSummary& target : summary_.targets) {
    if (!brief) console_.line(counts_text(target));
    const Coverage coverage = coverage_of(target);
    if (summary_.complete && !options_.is_step && !target.chosen.empty()) {
      for (const std::string& trouble : troubles_of(coverage, *target.target, summary_.ops, targets()))
        could_not(trouble);
    }
    for (const Finding& finding : target.findings) failed = failed || finding.fails_run(options_.strict);
  }
  if (!brief) console_.line(findings_text(summary_));
  try {
    write_summary(summary_, options_.out);
    console_.line(fmt::format("{}summary: {}", summary_.complete ? "" : "stopped early; ",
                              (options_.out / "summary.json").string()));
  } catch (const std::system_error& error) {
    could_not(error.what());
  }
  if (failed) return kNewError;
  return summary_.troubles.empty() ? kNothingNew : kCouldNotRun;
}

int job_count(const JobOptions& options) {
  cpu_set_t cores;
  if (options.jobs > 0) return options.jobs;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

}  // namespace stridefuzz
