// Runs single programs on a target in a child process, so that a crash or a hang is only a verdict.
#pragma once

#include <utility>

#include "harness/supervise/board.h"
#include "harness/system/child.h"
#include "harness/system/shared_memory.h"
#include "harness/targets/observer.h"
#include "harness/targets/setup.h"

namespace stridefuzz {

// How long a program may take, and how much memory it may add, before it counts as a hang or a crash.
struct Patience {
  double seconds = 2;
  int64_t bytes = int64_t{768} << 20;
};

// Both grow with the work that the program asks for. While shrinking a hang, every step that keeps it costs the whole
// wait, so that wait is brief; the result is confirmed with the full one.
Patience patience_for(const Program& program, Budget budget, double timeout_seconds, bool brief);

Divergence death_by(const Ending& ending, size_t position);
Divergence hang_at(size_t position);
Divergence runaway_memory_at(size_t position);

class Sandbox {
 public:
  // Calls that match a dangerous signature on the board are skipped, except a program's last.
  Sandbox(Setup setup, Budget budget, const Board& board) : setup_(std::move(setup)), budget_(budget), board_(board) {}

  // Starts the process if it is not running. Throws if the target cannot be set up.
  void start();
  // The next program runs in a fresh process.
  void reset() { child_.reset(); }

  // Both throw a TargetError if the target breaks down for a reason that lies in no program.
  Verdict check(const Program& program, Patience patience) { return check_all({&program, 1}, patience).front(); }
  // If the process dies, the halves are run again, until one program is to blame.
  std::vector<Verdict> check_all(std::span<const Program> programs, Patience patience);

  // The calls that the kernel of the last call makes, up to a crash.
  std::vector<Program> nested_calls(const Program& program, Patience patience);

  // What the target shows of a program, up to a crash.
  std::vector<Sighting> sightings(const Program& program, Patience patience);

  // Counts since the last time that it was taken.
  Tally take_tally() { return std::exchange(slot_->tally, {}); }

 private:
  std::vector<Verdict> check_halves(std::span<const Program> programs, Patience patience);
  // Asks for one message after another, until an empty one.
  std::vector<std::string> stream(char type, const Program& program, Patience patience);
  void serve(Channel& channel);
  void answer(Judge& judge, Channel& channel);
  // The next message; or nothing, with what happened instead in `death`.
  std::optional<std::string> await(Patience patience, Verdict& death);

  Setup setup_;
  Budget budget_;
  const Board& board_;
  Shared<Slot> slot_;
  std::optional<Child> child_;
};

}  // namespace stridefuzz
