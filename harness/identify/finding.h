// A finding is one cause, with a case for each of its signatures.
#pragma once

#include <set>

#include "harness/cases/case.h"
#include "harness/identify/signature.h"
#include "harness/targets/targets.h"

namespace stridefuzz {

enum class FindingStatus : uint8_t { New, Known, Fixed, Flaky };

inline constexpr std::string_view kStatusNames[] = {"new", "known", "fixed", "flaky"};

inline std::string_view name_of(FindingStatus status) { return kStatusNames[static_cast<size_t>(status)]; }

struct Witness {
  Signature signature;
  Case saved;
};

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
  std::vector<std::string> libraries;  // those loaded, if it does not show without them
  std::vector<std::string> callers;    // ops that fail because they call this one
  std::set<std::string> causes;        // what its signatures of this run were grouped by, besides their ops
  bool borrowed = false;               // from a lower layer of the target

  const Witness& head() const { return witnesses.front(); }
  Severity severity() const { return came_back ? Severity::Error : target->severity(head().signature.kind); }
  bool fails_run(bool strict) const {
    return listed && status == FindingStatus::New && (strict || severity() == Severity::Error);
  }
};

}  // namespace stridefuzz
