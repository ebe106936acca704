// Follows a judge inside a job: counts calls, and steers around known crashes.
#pragma once

#include "harness/compare/judge.h"
#include "harness/supervise/board.h"

namespace stridefuzz {

class Recorder : public Watcher {
 public:
  Recorder(const Board& board, Slot& slot) : board_(board), slot_(slot), dangers_(all_ops().size()) {}

  // With `spare_last`, the program's last call runs even if it is known to crash.
  Verdict check(Judge& judge, const Program& program, bool spare_last = false);

  // For a judge that runs programs together, and so asks for no vetoes.
  std::vector<Verdict> check_together(Judge& judge, std::span<const Program> programs);

  // The position on the board of a signature that the last divergence matches. Counts the hit.
  std::optional<size_t> recognize(const Program& program, const Divergence& divergence);

  void before(const Call& call, const Interpreter& reference) override;
  std::string_view veto(const Call& call, const Interpreter& reference) override;
  void compared(const Call& call, const Outcome& outcome) override;
  void skipped(const Op& op, std::string_view reason) override { slot_.tally.count_skip(op, reason); }

 protected:
  // Of the call last seen.
  const Features& features() const { return features_; }

 private:
  void read_board();

  const Board& board_;
  Slot& slot_;
  size_t signatures_read_ = 0;
  std::vector<std::vector<size_t>> dangers_;  // by op: positions on the board
  size_t spared_ = SIZE_MAX;
  Features features_;
  uint32_t reach_ = 0;
};

}  // namespace stridefuzz
