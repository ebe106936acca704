// Runs the jobs of a campaign, files what they find, and stops them.
#pragma once

#include "harness/campaign/job.h"

namespace stridefuzz {

struct Supervision {
  int jobs = 1;
  std::optional<double> seconds;  // with the write-up of the findings, which follows
  bool fail_fast = false;
  std::vector<OpPool> owed;  // a valid call of one op of each is waited for, a little beyond `seconds`
};

// Returns when the jobs have ended, with their counts and findings in `target`.
void supervise(TargetRun& target, Work& work, const Supervision& supervision);

}  // namespace stridefuzz
