// Decides whether a divergence is new. In a gate it is old if the baseline shows the same. In a hunt it is old if an
// accepted finding has its signature, and that finding's case still diverges here.
#pragma once

#include <map>

#include "harness/findings/reduction.h"

namespace stridefuzz {

class Triage {
 public:
  // Gets each diagnosis, and files it in the list before it returns. Gives the position of its finding.
  using File = std::function<size_t(const Diagnosis&)>;

  Triage(TriageSettings settings, Testbed& testbed, const FindingList& findings, File file)
      : settings_(std::move(settings)),
        experiments_(testbed, settings_.budget),
        findings_(findings),
        file_(std::move(file)) {}

  enum class Effort : uint8_t {
    Recognize,  // stops short of minimizing
    Diagnose,   // of the hits that fit a finding, minimizes only the first few
    Prove,      // minimizes every hit whose symptom leaves its signature open
  };

  enum class Result : uint8_t { Filed, EagerShowsTheSame, NeedsMinimizing };
  struct Outcome {
    Result result = Result::Filed;
    size_t finding = Diagnosis::kNoFinding;
    std::optional<Reducer::Reduced> reduced;  // if it was minimized
  };

  Outcome examine(Hit hit, Effort effort, const BatchMates& mates = {});

  // Runs the programs on the baseline in one batch, and files what it shows too and what the subject has fixed.
  // Gives the other hits, each with the position of its program. Of the programs that agree, one in `share` is run.
  std::vector<std::pair<size_t, Hit>> screen(std::span<const Program> programs, std::span<const Verdict> verdicts,
                                             int share);

  // Whether eager shows all of the hit's divergences.
  bool is_eagers(Hit& hit);
  // Whatever its status.
  Reducer::Reduced minimize(const Hit& hit, int64_t runs) {
    const Experiments::Repeating repeating(experiments_, runs);
    return reducer_.minimize(hit);
  }

  const TriageSettings& settings() const { return settings_; }
  int64_t tries() const { return experiments_.tries(); }

 private:
  using Entry = FindingList::Entry;

  // triage.cpp
  std::optional<Outcome> recognize(Hit& hit, Effort effort);
  Outcome diagnose(const Hit& met, Effort effort, const BatchMates& mates, Rate rate = {});
  Outcome file_minimized(Reducer::Reduced reduced, const Hit& met, Rate rate);
  bool is_too_long_to_tell(const Hit& hit, const Entry& entry) const;
  std::optional<size_t> entry_that_fits(const Hit& hit);
  std::optional<size_t> finding_with(const Signature& signature, const Symptom& symptom);
  bool stands_for_hits(size_t entry);
  Outcome count(size_t finding, Diagnosis diagnosis = {});
  Symptom symptom_of(const Hit& hit) const { return symptom_of_hit(hit.program, hit.worst(), *settings_.target); }
  std::vector<Hazard> hazard_behind(const Hit& hit, size_t finding);

  // gate.cpp
  Divergences last_call_on(Observer other, Hit& hit, bool fresh = false);
  bool baseline_shows(Hit& hit, bool fresh = false);
  Outcome file_baselines(const Hit& hit, FindingStatus status);
  void try_views_of(const Hit& hit);

  // unsteady.cpp
  bool is_steady(const Hit& hit);
  std::optional<Outcome> diagnose_by_repeating(const Hit& met, Effort effort, const BatchMates& mates);
  Outcome diagnose_in_batch(const Hit& hit, Effort effort, BatchMates mates);
  Outcome file_flaky(const Hit& hit);

  TriageSettings settings_;
  Experiments experiments_;
  Reducer reducer_{settings_, experiments_};
  const FindingList& findings_;
  File file_;
  int64_t agreeing_ = 0;
  std::map<std::string, int64_t> runs_in_vain_;  // at repeating hits, by their rough signature
  std::map<size_t, bool> stands_for_hits_;       // by entry
  // By finding: how many of its hits have been minimized.
  std::map<size_t, int> for_signatures_;
  std::map<size_t, int> for_hazards_;
};

}  // namespace stridefuzz
