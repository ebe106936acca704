// A finding is one cause, with a few cases.
#pragma once

#include <deque>

#include "harness/findings/hazard.h"
#include "harness/findings/rate.h"
#include "harness/findings/signature.h"
#include "harness/program/case.h"

namespace stridefuzz {

enum class FindingStatus : uint8_t { New, Known, Fixed, Flaky };

inline constexpr std::string_view kStatusNames[] = {"new", "known", "fixed", "flaky"};

inline std::string_view name_of(FindingStatus status) { return kStatusNames[static_cast<size_t>(status)]; }

struct Witness {
  Signature signature;
  Case saved;

  bool is_hazardous_on(const Target& target) const;
};

// One, or for a finding that shows only in a batch, those of the batch.
std::vector<Program> programs_of(const Case& saved);

struct Finding {
  std::string id;
  const Target* target = nullptr;
  FindingStatus status = FindingStatus::New;
  std::vector<Witness> witnesses;  // the first stands for the finding
  int64_t hits = 0;
  double seconds_to_minimize = 0;      // its first case, if this run found it
  bool listed = false;                 // this run met it, or looked for it
  bool accepted = false;               // for the release in use
  bool came_back = false;              // it was accepted for other releases only
  bool shipped = false;                // it comes with the tool
  bool of_baseline = false;            // the baseline shows it, and no accepted finding names it
  std::vector<std::string> libraries;  // those that its scripts load
  std::vector<std::string> callers;    // ops that fail because they call this one
  std::vector<std::string> aliases;    // the ids under which some of its cases were saved

  const Witness& head() const { return witnesses.front(); }
  bool is_new() const { return listed && status == FindingStatus::New; }
  Severity severity() const {
    return came_back && status == FindingStatus::New ? Severity::Error : target->severity(head().signature.kind);
  }
  bool shows_in_public_spelling() const;
  // Its signature, unless a case has a label of that name.
  std::string cause() const;
  bool fails_run(bool strict) const { return is_new() && (strict || severity() == Severity::Error); }
};

// What triage has made of one divergence.
struct Diagnosis {
  static constexpr size_t kNoFinding = SIZE_MAX;

  FindingStatus status = FindingStatus::New;
  size_t finding = kNoFinding;  // its position in the list, if it is there already
  size_t place = kNoFinding;    // if it is not: where another list has put it
  Program program;
  std::vector<int32_t> batch;  // the calls at which further programs start, if it shows only in a batch
  Divergence divergence;
  Signature signature;
  double seconds = 0;
  Rate rate;
  // At most one of each. Further hits that the symptom fits need not be minimized again.
  std::vector<Symptom> further_symptom;
  std::vector<Hazard> further_hazard;
  std::string caller;  // the op that was met, if the blame went to a kernel beneath it

  // It changes nothing else, so other jobs need not hear of it.
  bool is_only_a_hit() const { return finding != kNoFinding && further_symptom.empty() && further_hazard.empty(); }
  auto fields() {
    return std::tie(status, finding, place, program, batch, divergence, signature, seconds, rate, further_symptom,
                    further_hazard, caller);
  }
};

// The findings of one target in one run. Two lists that file the same diagnoses in the same order stay equal, which is
// how the jobs keep up with their supervisor.
class FindingList {
 public:
  struct Entry {
    Symptom symptom;
    size_t finding = 0;
    const Target* target = nullptr;  // whose divergences it is about: the judged one, or one of its layers
    std::optional<size_t> witness;   // without one, this run has seen the symptom lead to the finding
  };

  // `labels` has what all witnesses of this run share.
  FindingList(const Target& target, Labels labels, std::vector<std::string> libraries)
      : target_(target), labels_(std::move(labels)), libraries_(std::move(libraries)) {}

  // One that was saved earlier. It is not listed yet.
  Finding& add(Finding finding);

  struct Filed {
    size_t position;
    const Witness* witness;  // if the diagnosis gave it one
  };
  // Counts the hit, and lists its finding.
  Filed file(const Diagnosis& diagnosis);

  Finding* find(std::string_view id);
  const std::deque<Finding>& all() const { return findings_; }
  std::deque<Finding>& all() { return findings_; }
  const std::deque<Entry>& entries() const { return entries_; }
  // Of the findings that this run has met, in the order in which they became known.
  const std::vector<Hazard>& hazards() const { return hazards_; }

 private:
  void add_finding(const Diagnosis& diagnosis);
  void add_hazard(const Witness& witness);
  const Witness* add_witness(size_t position, const Diagnosis& diagnosis);

  const Target& target_;
  Labels labels_;
  std::vector<std::string> libraries_;
  std::deque<Finding> findings_;
  std::deque<Entry> entries_;
  std::vector<Hazard> hazards_;
};

}  // namespace stridefuzz
