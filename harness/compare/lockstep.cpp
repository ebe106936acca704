#include "harness/compare/lockstep.h"

#include <fmt/format.h>

#include <utility>

#include "harness/targets/unsupported.h"

namespace stridefuzz {
namespace {

// Keeps a watcher's vetoes in a second run, but counts nothing twice.
class Recheck final : public Watcher {
 public:
  explicit Recheck(Watcher& first) : first_(first) {}
  void before(const Call& call, const Interpreter& reference) override { first_.before(call, reference); }
  std::string_view veto(const Call& call, const Interpreter& reference) override {
    return first_.veto(call, reference);
  }

 private:
  Watcher& first_;
};

}  // namespace

size_t LockstepJudge::rewind_to_shared_start(const Program& program) {
  size_t shared = 0;
  while (shared < std::min(reusable_count_, program.calls.size()) && reusable_[shared] == program.calls[shared])
    ++shared;
  reference_.rewind(shared);
  session_->rewind(shared);
  comparison_.rewind();
  reusable_count_ = shared;
  return shared;
}

void LockstepJudge::declare(const Call& call) {
  const Ref ref{static_cast<int32_t>(reference_.step_count()), 0};
  const Outcome& outcome = reference_.step(call);
  if (outcome.status != Status::Done || outcome.overflowed) {
    reference_.drop_results();
    session_->skip();
    return;
  }
  if (call.op == &storage_op()) {
    session_->declare_storage(call, reference_.find(ref)->storage->bytes);
  } else if (session_->run(call).refused) {
    throw TargetError("the target cannot make an input: " + session_->refusal().message);
  }
  comparison_.pair(ref);
}

void LockstepJudge::compare_operands(const Call& call, bool except_written) {
  for (size_t p = 0; p < call.args.size(); ++p) {
    if (except_written && call.op->params[p].written) continue;
    for_each_ref(call.args[p], [&](Ref ref) { comparison_.tensor(ref, call.op->params[p].name); });
  }
}

void LockstepJudge::compare_all_tensors() {
  for (int32_t call = 0; std::cmp_less(call, reference_.step_count()); ++call) {
    for (int32_t i = 0; i < reference_.outcome(call).result_count; ++i)
      comparison_.tensor({call, i}, "a tensor that the call was not given");
  }
  comparison_.touched_storages();
}

LockstepJudge::Next LockstepJudge::compare_accepted(const Call& call, const Outcome& outcome, const Reply& reply) {
  if (outcome.status == Status::Refused) {
    const bool unsafe = outcome.reason == kTouchesMissingBytes;
    comparison_.report(unsafe ? Kind::OutOfBounds : Kind::Accepts,
                       fmt::format("the call is accepted; expected a refusal ({})", outcome.reason));
    const auto position = static_cast<int32_t>(reference_.step_count() - 1);
    for (int32_t i = 0; i < reply.result_count; ++i) comparison_.bounds({position, i}, "the result");
    return Next::Stop;
  }
  if (reply.result_count != outcome.result_count) {
    comparison_.report(Kind::Shape,
                       fmt::format("there are {} results; expected {}", reply.result_count, outcome.result_count));
    return Next::Stop;
  }
  if (reply.answer != outcome.answer) {
    comparison_.report(Kind::Shape, fmt::format("the answer is {}; expected {}", reply.answer, outcome.answer));
  }
  bool exact = true;
  const auto position = static_cast<int32_t>(reference_.step_count() - 1);
  for (int32_t i = 0; i < outcome.result_count; ++i) {
    exact &= comparison_.tensor({position, i}, "the result", outcome.overflowed);
  }
  // A written operand is the result, and has been compared as that.
  const bool writes = call.op->written_param().has_value();
  compare_operands(call, /*except_written=*/outcome.result_count > 0);
  comparison_.touched_storages();
  if (!exact || outcome.overflowed) reference_.drop_results();
  return writes && (!exact || outcome.overflowed) ? Next::Stop : Next::Continue;
}

LockstepJudge::Next LockstepJudge::compare_refused(const Call& call, const Outcome& outcome, const Reply& reply) {
  const bool any_refusal_is_right = outcome.overflowed || outcome.dangling;
  const std::optional<size_t> written = call.op->written_param();
  if (outcome.status == Status::Done) {
    if (!any_refusal_is_right) comparison_.report(Kind::Refuses, "the call is refused: " + session_->refusal().message);
    reference_.drop_results();
    return written ? Next::Stop : Next::Continue;
  }
  if (reply.error != outcome.error && !any_refusal_is_right) {
    comparison_.report(Kind::ErrorClass,
                       fmt::format("the call raises {} ({}); expected {} ({})", name_of(reply.error),
                                   session_->refusal().message, name_of(outcome.error), outcome.reason));
  }
  if (written && outcome.overflowed) return Next::Stop;
  try {
    half_done_ =
        written && !comparison_.adopt_resize(std::get<Ref>(call.args[*written]), call.op->params[*written].name);
  } catch (const Skip&) {
    return Next::Stop;
  }
  if (half_done_ || (written && outcome.dangling)) return Next::Stop;
  compare_operands(call, /*except_written=*/false);
  comparison_.touched_storages();
  return Next::Continue;
}

std::string_view LockstepJudge::excuse_for(const Call& call, const Outcome& outcome, Watcher& watcher) {
  if (outcome.status == Status::Skipped) return outcome.reason;
  if (!session_->has(*call.op)) return "this release lacks the op";
  if (!contract_.is_exact() &&
      (outcome.dangling || outcome.reason == kFixedStorage || call.op->family == Family::Storage))
    return "shrunk and fixed storages are judged on eager alone";
  return watcher.veto(call, reference_);
}

LockstepJudge::Next LockstepJudge::step(const Call& call, Watcher& watcher) {
  watcher.before(call, reference_);
  const Outcome& outcome = reference_.step(call);
  std::string_view excuse = excuse_for(call, outcome, watcher);
  if (!excuse.empty()) {
    watcher.skipped(*call.op, excuse);
    session_->skip();
    reference_.drop_results();
    return outcome.status == Status::Done && call.op->written_param() ? Next::Stop : Next::Continue;
  }
  const Reply reply = session_->run(call);
  if (reply.refused && !contract_.is_exact()) excuse = unsupported_reason(session_->refusal());
  if (reply.out_of_memory) excuse = "the target needs more than the memory budget";
  if (!excuse.empty()) {
    watcher.skipped(*call.op, excuse);
    reference_.drop_results();
    return call.op->written_param() ? Next::Stop : Next::Continue;
  }
  watcher.compared(call, outcome);
  if (watcher.wants_sightings()) {
    const auto position = static_cast<int32_t>(reference_.step_count() - 1);
    for_each_operand(call, [&](Ref ref) { watcher.sighted(sight(*session_, ref, ref)); });
    for (int32_t i = 0; i < reply.result_count; ++i) watcher.sighted(sight(*session_, {position, i}, {position, i}));
  }
  return reply.refused ? compare_refused(call, outcome, reply) : compare_accepted(call, outcome, reply);
}

Verdict LockstepJudge::run(const Program& program, Watcher& watcher, bool compare_everything) {
  bool in_step = true;
  int op_calls = 0;
  Verdict first_note;
  for (size_t position = rewind_to_shared_start(program); position < program.calls.size() && in_step; ++position) {
    const Call& call = program.calls[position];
    if (call.op->is_declaration()) {
      declare(call);
      if (const Ref made{static_cast<int32_t>(position), 0};
          watcher.wants_sightings() && reference_.find(made) != nullptr)
        watcher.sighted(sight(*session_, made, made));
      if (reusable_count_ != position) continue;
      reusable_.resize(std::max(reusable_.size(), position + 1));
      reusable_[reusable_count_++] = call;
      continue;
    }
    ++op_calls;
    half_done_ = false;
    if (call.op->written_param()) reusable_count_ = 0;
    comparison_.begin_call();
    in_step = step(call, watcher) == Next::Continue;
    if (in_step && compare_everything) compare_all_tensors();
    if (const auto& worst = comparison_.worst()) {
      reusable_count_ = 0;
      const bool was_refused = worst->first == Kind::Refuses || worst->first == Kind::ErrorClass;
      Divergence divergence{position, worst->first, worst->second, half_done_,
                            was_refused ? session_->refusal().origin : ""};
      if (contract_.demands(worst->first)) {
        skip_rest(program, position + 1, "follows a divergence", watcher);
        return divergence;
      }
      if (!first_note) first_note = divergence;  // an error further on would matter more
    }
    if (!in_step) skip_rest(program, position + 1, "follows a write that was not compared exactly", watcher);
  }
  // Each call was compared on its own operands. If anything else has changed, run again to see which call did it.
  if (!in_step || op_calls < 2 || compare_everything || first_note) return first_note;
  comparison_.begin_call();
  compare_all_tensors();
  if (!comparison_.worst()) return std::nullopt;
  const Divergence unplaced{program.calls.size() - 1, comparison_.worst()->first, comparison_.worst()->second};
  reusable_count_ = 0;
  Recheck recheck(watcher);
  return run(program, recheck, true).value_or(unplaced);
}

Verdict LockstepJudge::check(const Program& program, Watcher& watcher) { return run(program, watcher, false); }

void LockstepJudge::trace(const Program& program, const std::function<void(const Program&)>& report) {
  Program before = program;
  before.calls.pop_back();
  before.returned.clear();
  Watcher nobody;
  if (!check(before, nobody) && reference_.step_count() == before.calls.size())
    session_->trace(program.calls.back(), report);
  reusable_count_ = 0;
  session_->rewind(0);
}

}  // namespace stridefuzz
