// One target within a run: its known findings, the triage of its divergences, and its counts.
#pragma once

#include "harness/campaign/run.h"
#include "harness/identify/triage.h"
#include "harness/targets/python/python.h"

namespace stridefuzz {

class Trial {
 public:
  // Loads the findings, and makes sure that the target starts: if not, throws a TargetError.
  // `python` stands in for --python.
  Trial(Run& run, const Target& target, Budget budget, const std::string& python = "");

  // Replays each loaded finding, which tells the known from the fixed and sets up steering.
  // A saved new finding that reproduces is new again. On a slow target, accepted ones are not replayed but listed
  // when the run meets them.
  void review_findings();

  // Runs a program, counts its calls, and identifies a divergence. Nothing if there is none.
  std::optional<Triage::Result> judge(const Program& program, bool always_minimize, Tally& counted);
  // Also prints what became of the case, and notices a fixed finding.
  std::optional<Triage::Result> replay(const Case& replayed, const std::filesystem::path& path, bool always_minimize);

  // Identifies a divergence that a job met. `recognized` if the job has counted it as a hit of some signature.
  void report(const Program& program, const Divergence& divergence, bool recognized);
  void report(const Diagnosis& diagnosis, const Signature& hit);

  // Takes a job's counts when it has ended for good.
  void collect(Slot& slot);
  void count(const Tally& tally) { tally_->add(tally); }
  void note_progress(Progress progress) { timeline_.push_back(progress); }

  bool has_new_error() const;
  int count(FindingStatus status) const;

  // Adds what it has to the run's summary.
  TargetSummary& close();

  Run& run() { return run_; }
  Triage& triage() { return triage_; }
  const Setup& setup() const { return setup_; }
  const Shared<Board>& board() const { return ledger_.board(); }

 private:
  void load();
  void announce(const Finding& finding);

  Run& run_;
  std::unique_ptr<Hub> hub_;
  Setup setup_;
  Ledger ledger_;
  Triage triage_;
  std::vector<Progress> timeline_;
  std::unique_ptr<Tally> tally_ = std::make_unique<Tally>();
};

// Gives each of the run's targets a trial, in which `body` works. One that cannot run is reported, and passed over.
void for_each_trial(Run& run, Budget budget, const std::function<void(Trial&)>& body);

}  // namespace stridefuzz
