// Decides whether a divergence is new. It is old only on evidence about its own program: the baseline shows the same,
// or with no baseline, eager or a lower layer does, or it needs what an accepted finding's signature names.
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
    Diagnose,   // a hit like an earlier one shares that one's evidence
    Prove,      // every hit gets evidence of its own
  };

  enum class Result : uint8_t { Filed, EagerShowsTheSame, NeedsMinimizing };
  struct Outcome {
    Result result = Result::Filed;
    size_t finding = Diagnosis::kNoFinding;
    std::optional<Reducer::Reduced> reduced;  // if it was minimized
  };

  Outcome examine(const Hit& hit, Effort effort, const Company& company = {});

  // Runs the programs on the baseline in one batch, and files what it shows too and what the subject has fixed.
  // Gives the other hits, each with the position of its program. Of the programs that agree, one in `share` is run.
  std::vector<std::pair<size_t, Hit>> screen(std::span<const Program> programs, std::span<const Verdict> verdicts,
                                             int share);

  // Whether eager shows all of the hit's divergences.
  bool is_eagers(Hit hit);
  // Whatever its status.
  Reducer::Reduced minimize(const Hit& hit, int64_t runs) {
    const Experiments::Repeating repeating(experiments_, runs);
    return reducer_.minimize(hit, {});
  }

  const TriageSettings& settings() const { return settings_; }
  int64_t tries() const { return experiments_.tries(); }

 private:
  using Entry = FindingList::Entry;

  // How often a hit may lead to the examination of another program.
  static constexpr int kDeepestBlame = 6;

  // What is handed down to the examination of a program that was made from a hit.
  struct Inquiry {
    Effort effort = Effort::Diagnose;
    std::vector<Signature> avoided;  // shown not to be the cause
    int depth = 0;
    std::optional<Signature> alias;
    bool is_alias_needed = false;
    const Company* company = nullptr;
    Rate rate;  // of the hit, if it comes and goes

    Inquiry deeper() const { return {std::max(effort, Effort::Diagnose), avoided, depth + 1}; }
  };

  Outcome examine(Hit hit, const Inquiry& inquiry);
  Divergences last_call_on(Observer other, Hit& hit);
  std::optional<Outcome> excuse(Hit& hit, const Inquiry& inquiry);
  std::optional<Outcome> excuse_by_baseline(Hit& hit, const Inquiry& inquiry);
  std::optional<Outcome> excuse_by_layers(Hit& hit, const Inquiry& inquiry);
  std::optional<Outcome> excuse_by_signature(const Hit& hit, Observer observer, const Inquiry& inquiry);
  std::optional<Outcome> match_new(const Hit& hit, const Inquiry& inquiry, bool only_found_against_baseline);
  std::optional<Outcome> first_new_among(std::span<const Program> programs, Observer observer, Kind kind,
                                         const Inquiry& inquiry);
  Outcome diagnose(const Hit& met, const Inquiry& inquiry);
  std::optional<Outcome> diagnose_by_repeating(const Hit& met, const Inquiry& inquiry);
  bool is_steady(const Hit& hit);
  Outcome file_flaky(Diagnosis diagnosis);
  Outcome diagnose_in_batch(const Hit& hit, const Inquiry& inquiry);
  Diagnosis describe(const Reducer::Reduced& reduced, const Signature& met, const Inquiry& inquiry);
  Outcome file_baselines(const Hit& hit, FindingStatus status);
  Outcome count(size_t entry, FindingStatus status, const Inquiry& inquiry);

  bool may_excuse(size_t entry);
  bool still_shows(size_t entry);
  bool wants_evidence(size_t entry, const Signature& hit);

  TriageSettings settings_;
  Experiments experiments_;
  Reducer reducer_{settings_, experiments_};
  const FindingList& findings_;
  File file_;
  int64_t agreeing_ = 0;
  std::map<std::string, int64_t> runs_in_vain_;  // at repeating hits, by their op and kind
  // By entry of the list.
  std::map<size_t, bool> still_shows_;
  std::map<size_t, bool> is_of_the_load_;
  std::map<size_t, int64_t> hits_;
  std::set<std::pair<size_t, std::string>> proven_;  // with the essence of a hit
};

}  // namespace stridefuzz
