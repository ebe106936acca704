#include "harness/supervise/recorder.h"

namespace stridefuzz {

void Recorder::read_board() {
  for (; signatures_read_ < board_.size.load(std::memory_order_acquire); ++signatures_read_) {
    const Signature& signature = board_.signatures[signatures_read_];
    if (!signature.is_dangerous() || signature.earlier_count > 0) continue;
    for (const Op& op : all_ops()) {
      if (signature.op() == nullptr || signature.op() == &op) dangers_[op.index].push_back(signatures_read_);
    }
  }
}

Verdict Recorder::check(Judge& judge, const Program& program, bool spare_last) {
  read_board();
  spared_ = spare_last ? program.calls.size() - 1 : SIZE_MAX;
  ++slot_.tally.programs;
  slot_.position = program.calls.size() - 1;
  slot_.beat();
  slot_.in_target.store(true, std::memory_order_relaxed);
  Verdict verdict = judge.check(program, *this);
  slot_.in_target.store(false, std::memory_order_relaxed);
  return verdict;
}

std::vector<Verdict> Recorder::check_together(Judge& judge, std::span<const Program> programs) {
  slot_.tally.programs += std::ssize(programs);
  return judge.check_all(programs, *this);
}

std::optional<size_t> Recorder::recognize(const Program& program, const Divergence& divergence) {
  const Signature hit = signature_of(*program.calls[divergence.position].op, divergence, features_);
  for (size_t i = 0; i < signatures_read_; ++i) {
    if (!board_.signatures[i].matches(hit)) continue;
    ++slot_.hits[i];
    return i;
  }
  return std::nullopt;
}

void Recorder::before(const Call& call, const Interpreter& reference) {
  slot_.position = reference.step_count();
  features_ = operand_features(call, reference);
  reach_ = reach_of(call, features_, reference);
}

std::string_view Recorder::veto(const Call& call, const Interpreter& reference) {
  add_outcome_features(features_, *call.op, reference);
  if (slot_.position == spared_) return {};
  for (const size_t danger : dangers_[call.op->index]) {
    if (board_.signatures[danger].applies_to(*call.op, features_))
      return "steered around a finding that may crash, hang or corrupt memory";
  }
  return {};
}

void Recorder::compared(const Call& call, const Outcome& outcome) {
  const uint32_t invalid = outcome.status == Status::Refused ? uint32_t{1} << static_cast<int>(Reach::Invalid) : 0;
  slot_.tally.count_call(*call.op, reach_ | invalid);
}

}  // namespace stridefuzz
