// Turns a program into one that a target can run as a single function.
#pragma once

#include "harness/oracle/runner.h"
#include "harness/oracle/targets.h"

namespace stridefuzz {

struct Staged {
  explicit Staged(Program given);

  // Also leaves out the calls that use its results.
  void leave_out(size_t position, std::string_view excuse);
  size_t last_position() const { return positions.empty() ? 0 : positions.back(); }

  // Only its last call may be one that is refused. It returns that call's results if it named nothing else to.
  Program program;
  std::vector<size_t> positions;                           // of its calls, in the original
  std::vector<std::pair<const Op*, std::string>> excuses;  // for the calls that were left out
};

// Leaves out the calls on which the target's contract has nothing to say. One that needs an unknown result of a call
// without a rule stays.
Staged stage(Staged staged, const Target& target, Budget budget, const std::function<bool(const Op&)>& has = nullptr);
inline Staged stage(const Program& program, const Target& target, Budget budget) {
  return stage(Staged(program), target, budget);
}

Turn turn_of(Program program, Budget budget);

// What the target is given for a staged program: one task, or with dynamic shapes one with and one without marks.
std::vector<Task> tasks_for(const Program& staged, const Target& target, Budget budget);

}  // namespace stridefuzz
