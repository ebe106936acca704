// Which of the ops that a campaign chose it has compared.
#pragma once

#include <set>

#include "harness/report/run_folder.h"

namespace stridefuzz {

// An op counts as compared if a valid call of it was.
struct Coverage {
  std::set<std::string> chosen;
  std::set<std::string> not_compared;
  std::set<std::string> declared_unsupported;

  size_t compared() const { return chosen.size() - not_compared.size(); }
};

// From a target's entry in a summary. Empty for a run that chose no ops, such as a replay.
Coverage coverage_of(const Document& target);
Document coverage_json(const Coverage& coverage);

// More would bury the rest of a summary.
inline constexpr size_t kMostOpsNamed = 210;

// "205 of 210 ops compared; not: a, b"
std::string coverage_text(const Coverage& coverage);

}  // namespace stridefuzz
