// A finding is one cause, with a case for each of its signatures.
#pragma once

#include <deque>
#include <set>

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
};

// One, or for a finding that shows only in a batch, those of the batch.
std::vector<Program> programs_of(const Case& saved);

// The stems of the ops that minimizing could least do without: the most elaborate of those that are left.
std::set<std::string> culprits_of(const Signature& signature);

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
  std::set<std::string> causes;        // what its signatures of this run were grouped by, besides their ops

  const Witness& head() const { return witnesses.front(); }
  bool is_new() const { return listed && status == FindingStatus::New; }
  Severity severity() const {
    return came_back && status == FindingStatus::New ? Severity::Error : target->severity(head().signature.kind);
  }
  bool shows_in_public_spelling() const;
  // The label of that name. Empty if none has been told.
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
  bool is_minimized = false;
  std::string layer;  // the lowest that shows the same
  std::string cause;  // equal for new findings of one cause, whatever their ops; may be empty
  double seconds = 0;
  // Of the call that was met, if the blame went to another. Further hits like it need not be minimized again.
  std::optional<Signature> alias;
  bool is_alias_needed = false;  // nearby programs have shown that all that it names is needed
  Rate rate;

  // It changes no signature, so other jobs need not hear of it.
  bool is_only_a_hit() const { return finding != kNoFinding && !alias; }
  auto fields() {
    return std::tie(status, finding, place, program, batch, divergence, signature, is_minimized, layer, cause, seconds,
                    alias, is_alias_needed, rate);
  }
};

// The findings of one target in one run. Two lists that file the same diagnoses in the same order stay equal, which is
// how the jobs keep up with their supervisor.
class FindingList {
 public:
  struct Entry {
    static constexpr size_t kAlias = SIZE_MAX;

    Signature signature;
    size_t finding = 0;
    const Target* target = nullptr;  // whose divergences it is about: the judged one, or one of its layers
    size_t witness = kAlias;
    bool is_exact = false;  // an alias that stands only for hits of the same essence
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

 private:
  void add_finding(const Diagnosis& diagnosis);
  bool belongs_to(const Diagnosis& diagnosis, const Finding& finding) const;
  const Witness* add_witness(size_t position, const Diagnosis& diagnosis);

  const Target& target_;
  Labels labels_;
  std::vector<std::string> libraries_;
  std::deque<Finding> findings_;
  std::deque<Entry> entries_;
};

}  // namespace stridefuzz
