// What every command that runs programs shares: its options, its summary and its exit code.
#pragma once

#include <filesystem>
#include <set>

#include "harness/report/console.h"
#include "harness/report/summary.h"
#include "harness/report/verdict.h"
#include "harness/worker/sample_recorder.h"
#include "harness/worker/setup.h"

namespace stridefuzz {

// The first line of the file in which `repro` keeps a report's own ops.
inline constexpr std::string_view kMarkOfAReport =
    "# From a bug report. stridefuzz confines this file while it has this line.";

class Run;

struct RunOptions {
  std::vector<std::string> targets;
  std::vector<std::string> libraries;
  std::vector<std::string> samples;
  std::string python;      // if given, its PyTorch is judged
  bool in_python = false;  // every target runs in Python, even one that libtorch alone could run
  // From the Python API: the worker's hub, which is running already, and a file of samples that it has recorded.
  int hub_fd = -1;
  std::string recorded;
  std::string device;           // an accelerator, on which every target and the twin run
  bool only_layouts = false;    // of the samples are varied
  std::string against;          // the Python of the baseline, or the number of a release
  bool against_pinned = false;  // nobody has asked for it, so it may be unable to run a target
  std::filesystem::path corpus = "corpus";
  std::vector<std::string> known;        // folders, or "none"; empty for the shipped findings and the corpus's own
  std::filesystem::path out;             // empty for a new folder under reports/runs
  std::filesystem::path written_corpus;  // if it is not `corpus`
  Run* night = nullptr;                  // if this is a step of it; a nightly judges the work of all its steps together
  bool trust = false;                    // what comes from a bug report is not confined
  bool strict = false;
  bool verbose = false;
  bool keeps_ops = false;  // minimizing brings in no op that the program lacks
  double timeout_seconds = 2;
};

// For fuzz and sweep.
struct JobOptions {
  int jobs = 0;  // 0: one for each core
  std::vector<std::string> ops;
  int shard = 1;
  int shards = 1;
  bool fail_fast = false;
};

class Run {
 public:
  // Touches no file. Throws an InputError for options that cannot work.
  Run(std::string command, RunOptions options);
  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;
  ~Run();

  const RunOptions& options() const { return options_; }
  Console& console() { return console_; }
  Summary& summary() { return summary_; }
  OutFolder& out();

  // Some arguments can be checked only when a PyTorch has started and listed its ops. `begin` does so.
  void check_before_beginning(std::function<void()> check) { checks_.push_back(std::move(check)); }
  // From here on the run touches files: the results of an earlier one are set aside.
  void begin();

  // Those named, or eager.
  const std::vector<const Target*>& targets() const { return targets_; }
  // One that takes none of the named ops is dropped, perhaps only when the run begins.
  bool has_target(const Target& target) const { return std::ranges::count(targets_, &target) > 0; }
  // Without --target, a case runs on the target that it names, and in Python if it was found there or is a report's.
  std::vector<const Target*> targets_for(const Labels& labels) const;
  std::optional<Python> python_for(const Labels& labels, const Target& target) const;
  // That of --python, for a case with these labels.
  Python python(const Labels& labels = {}) const;

  // A shard leaves the corpus alone, and writes to one in its own folder.
  void take_shard(const JobOptions& jobs);
  std::filesystem::path written_corpus() const {
    return options_.written_corpus.empty() ? options_.corpus : options_.written_corpus;
  }

  std::vector<std::filesystem::path> known_folders() const;
  // Whether --against or --load gives it one. `--known none` shows everything, and some commands triage nothing.
  bool has_baseline() const;

  // For the PyTorch of --against. Empty if there can be none.
  const std::string& plugin_of_baseline() const;

  // The first question may compile the plug-in.
  bool runs_in_libtorch(const Target& target) const;
  // Fills the table of ops from this source when it is first needed.
  void list_ops_by(std::function<std::vector<OpListing>()> source) const;
  // Whether a Python process lists the ops.
  bool has_ops_in_python() const;

  // Throws an InputError for a name of --ops that cannot work, now if that shows without starting Python.
  void check_ops(const std::vector<std::string>& names);

  // For the ops of the pool that have no rule. They are recorded when they are first needed.
  SampleLines samples_for(const OpPool& pool, const Setup& setup);

  // Something went wrong that must not lose the findings: it is printed now, and shows in the exit code.
  void could_not(const std::string& message);

  // As with --load, before any target has started.
  void load(const std::filesystem::path& library) { options_.libraries.push_back(library); }

  // Prints it, unless it has been named already.
  void name_pytorch(const std::string& release, const std::string& folder);

  // For a command that asks another question than whether something is new.
  struct Answer {
    ExitCode code;
    std::string verdict;  // its first line gets the amount that was compared
  };
  // Writes the summary, and prints it unless `brief`. The answer stands in for the usual verdict.
  ExitCode finish(const std::optional<Answer>& answer = std::nullopt, bool brief = false);

  // Adds to a summary's troubles the work that was not done.
  void note_undone_work(Document& summary);
  // `write` is tried after the earlier results have been set aside. If it fails, that is a trouble.
  void deliver(Document& summary, const std::function<void()>& write);

 private:
  void choose_targets();
  void choose_baseline();
  bool needs_python() const;
  bool keeps_results() const;
  SampleRecorder& recorder();
  void set_results_aside();

  RunOptions options_;
  std::vector<const Target*> targets_;
  mutable std::optional<bool> loads_in_libtorch_;
  mutable std::optional<std::string> plugin_of_baseline_;
  Console console_;
  std::optional<OutFolder> out_;
  bool has_default_out_ = false;
  bool has_set_aside_ = false;
  bool runs_a_report_ = false;
  std::vector<std::function<void()>> checks_;
  std::optional<SampleRecorder> recorder_;
  bool has_opinfo_ = false;
  Summary summary_;
  std::set<std::string> named_;
  Clock::time_point started_ = Clock::now();
  double cpu_seconds_before_ = 0;
};

// For a command that runs nothing.
std::vector<OpListing> default_ops();

int job_count(const JobOptions& options);

}  // namespace stridefuzz
