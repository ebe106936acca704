// One target within a run: its PyTorch and baseline, its findings and its counts.
#pragma once

#include "harness/campaign/run.h"
#include "harness/findings/triage.h"
#include "harness/worker/worker.h"

namespace stridefuzz {

class TargetRun {
 public:
  // Loads the findings, and makes sure that the target and its baseline start: if not, throws a TargetError.
  // Then the run begins.
  // If `python` is given, the target runs in its worker, whatever the options say.
  TargetRun(Run& run, const Target& target, Budget budget, const std::optional<Python>& python = std::nullopt);

  // Replays the saved new findings, which are new again if they reproduce, and as many accepted ones as the target can
  // afford, which tells the known from the fixed and sets up steering. The others are listed when the run meets them.
  void review_findings();

  // Runs a case, and adds its calls to `counted`.
  Verdict check(const Case& given, Tally& counted) {
    return sandboxes_->run_and_count({&given.program, 1}, counted, runs_for(given.labels)).front();
  }

  struct Judgement {
    const Finding* finding = nullptr;  // null if eager shows the same
    Divergence divergence;             // of the program that was given
    std::optional<Reducer::Reduced> reduced;
  };
  // Runs a case, counts its calls, and triages its divergences. Gives the gravest; nothing if there is none.
  std::optional<Judgement> judge(const Case& given, bool always_minimize, Tally& counted);
  // Also prints what became of the case, and notices a fixed finding.
  std::optional<Judgement> replay(const Case& replayed, const std::filesystem::path& path, bool always_minimize);

  // Lists, prints and saves it. Gives the position of its finding.
  size_t file(const Diagnosis& diagnosis);

  void count(const Tally& tally) { tally_->add(tally); }
  void note_excuse(size_t op, std::string text) { excuses_[op] = std::move(text); }
  void note_progress(TimelinePoint point) { timeline_.push_back(point); }

  // Those that this process has started for its own use.
  void stop_processes();

  bool has_new_error() const;
  int count(FindingStatus status) const;

  // Adds what it has to the run's summary. `chosen` are the ops that a campaign was to compare.
  TargetSummary& close(OpPool chosen = {});

  Run& run() { return run_; }
  const Setup& setup() const { return setup_; }
  Sandboxes& sandboxes() { return *sandboxes_; }
  FindingList& findings() { return *findings_; }
  Triage& triage() { return *triage_; }

 private:
  Baseline start(const Target& target, Budget budget, bool is_python_given);
  void load();
  const Setup& in_python();
  bool could_show_here(const Labels& labels, bool is_shipped) const;
  void write_up_new_findings();
  void note_earlier_id(const Labels& labels, const Judgement& judgement);
  void note_what_it_is_about(const Case& given, const Hit& hit);
  std::vector<Verdict> run_case(const Case& given, Tally& counted);
  std::optional<Judgement> triage_case(const Case& given, std::span<const Verdict> verdicts, bool always_minimize);

  Run& run_;
  std::unique_ptr<Worker> worker_;
  std::unique_ptr<Worker> baseline_worker_;
  Setup setup_;
  Python python_;
  // For scripts, if the target itself runs in libtorch.
  std::unique_ptr<Worker> script_worker_;
  Setup script_setup_;
  int withheld_ = 0;     // findings from bug reports, which only a confined run takes
  std::string against_;  // what the baseline is; empty without one
  std::unique_ptr<Sandboxes> sandboxes_;
  std::unique_ptr<FindingList> findings_;
  std::unique_ptr<Triage> triage_;
  std::vector<TimelinePoint> timeline_;
  std::map<size_t, std::string> excuses_;
  std::unique_ptr<Tally> tally_ = std::make_unique<Tally>();
};

// Why a case that does not diverge cannot be said to agree. Empty if it can.
std::string why_not_judged(std::span<const Verdict> verdicts, const Tally& counted);

// `body` works on each of the run's targets in turn. One that cannot run is reported, and passed over.
void for_each_target(Run& run, Budget budget, const std::function<void(TargetRun&)>& body);

}  // namespace stridefuzz
