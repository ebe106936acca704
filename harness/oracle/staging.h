// Turns a program into one that a target can run as a single function.
#pragma once

#include "harness/oracle/runner.h"
#include "harness/oracle/targets.h"

namespace stridefuzz {

struct Staged {
  // Only its last call may be one that is refused. It returns that call's results if it named nothing else to.
  Program program;
  size_t last_position = 0;                                     // of its last call, in the original
  std::vector<std::pair<const Op*, std::string_view>> excuses;  // for the calls that were left out
};

// Leaves out the calls on which the target's contract has nothing to say, and all that need them.
Staged stage(const Program& program, const Target& target, Budget budget,
             const std::function<bool(const Op&)>& has = nullptr);

// What the target is given for a staged program: one task, or with dynamic shapes one with and one without marks.
std::vector<Task> tasks_for(const Program& staged, const Target& target, Budget budget);

}  // namespace stridefuzz
