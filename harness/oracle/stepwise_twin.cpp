// The part of the stepwise executor that takes a call of an op without a rule.
#include <map>

#include "harness/oracle/stepwise.h"
#include "harness/trace/exceptions.h"

namespace stridefuzz {

// From here on the reference holds what the target has made, so that later calls can be judged.
void StepwiseExecutor::adopt(const Call& call, const CallState& after, Monitor& monitor) {
  Memory& memory = reference_.memory();
  std::vector<Storage*> storages(after.storages.size());
  const auto tensor_for = [&](const CallState::View& view) {
    const CallState::Bytes& bytes = after.storages[view.storage];
    Storage*& storage = storages[view.storage];
    if (storage == nullptr) storage = &memory.allocate(bytes.nbytes);
    if (storage->nbytes != bytes.nbytes) memory.resize(*storage, bytes.nbytes);
    std::ranges::copy(bytes.data, storage->bytes.begin());
    std::fill_n(storage->defined.begin(), bytes.data.size(), 0xff);
    return Tensor{view, storage, view.dtype, view.conj, view.neg};
  };
  auto operand = after.operands.begin();
  std::map<int64_t, int> identities;  // the reference's, by the session's
  TensorState shown;
  for_each_operand(call, [&](Ref ref) {
    Tensor& tensor = *reference_.find(ref);
    storages[operand->storage] = tensor.storage;
    if (operand->is_written()) tensor.set_layout(tensor_for(*operand));
    ++operand;
    session_->observe(ref, shown);
    identities[shown.identity] = tensor.identity;
  });
  Tensors results;
  for (int32_t i = 0; std::cmp_less(i, after.results.size()); ++i) {
    session_->observe({position(), i}, shown);
    results.push_back(tensor_for(after.results[i]));
    if (identities.contains(shown.identity)) results.back().identity = identities[shown.identity];
  }
  reference_.adopt_results(std::move(results));
  begin_snapshots();
  for (int32_t i = 0; std::cmp_less(i, after.results.size()); ++i) {
    expect({position(), i}, site_of(position(), i), {});
    observe({position(), i}, site_of(position(), i), monitor);
  }
}

StepwiseExecutor::Next StepwiseExecutor::step_by_twin(const Program& program, Monitor& monitor, Verdict& verdict) {
  const Call& call = program.calls[reference_.step_count()];
  const Budget& budget = reference_.memory().budget();
  monitor.before(call, reference_);
  std::optional<CallState> before = operands_of(call, reference_);
  // Where the reference does not know a value, the target's own serves.
  if (before && contract_.has_memory() && has_undefined_operand(call, reference_))
    before->storages = state_after(*session_, call, position(), {}, budget).storages;
  const Outcome outcome = reference_.step(call);
  const Op& op = *call.op;
  std::string_view excuse = why_never_called(op);
  if (excuse.empty()) excuse = excuse_for(call, outcome, monitor);
  if (excuse.empty() && !before) excuse = "an operand reaches past its storage";
  bool has_run = false;
  verdict.excuse.clear();
  const auto skip = [&](std::string_view reason) {
    monitor.skipped(op, reason);
    verdict.compared_last_call = false;
    if (verdict.excuse.empty()) verdict.excuse = reason;
    if (!has_run) session_->skip();
    return has_run || op.written_param() ? Next::Stop : Next::Continue;
  };
  if (!excuse.empty() || !before) return skip(excuse);

  const auto on = [&](Session& session) -> Perform {
    return [&](const CallState& operands, CallConditions conditions) {
      return call_on(session, call, operands, conditions, budget);
    };
  };
  TwinCheck check(call, std::move(*before), on(*eager_), contract_, program.threads, monitor);
  check.describe(verdict);
  if (!check.excuse().empty()) return skip(check.excuse());
  session_->set_conditions(check.conditions());
  monitor.enters_twin(check.is_its_own_twin());
  const Reply reply = session_->run(call);
  monitor.enters_twin(false);
  has_run = true;
  const CallState seen = state_after(*session_, call, position(), reply, budget);
  const Perform again = [&](const CallState& operands, CallConditions conditions) {
    CallState after = call_on(*session_, call, operands, conditions, budget, reference_.step_count());
    session_->rewind(reference_.step_count());
    return after;
  };
  Divergences divergences = check.judge(seen, check.rerun_by(again, contract_));
  if (!check.excuse().empty()) return skip(check.excuse());
  if (seen.refusal && !contract_.is_exact()) {
    reusable_count_ = 0;
    if (on(*session_)(plain_twin(check.before()), check.conditions()).refusal) {
      verdict.excuse = seen.refusal->message;
      return skip(kRefusesTwin);
    }
  }
  monitor.compared(call, outcome);
  verdict.compared_last_call = true;
  for (Divergence& divergence : divergences) {
    divergence.position = position();
    verdict.divergences.push_back(std::move(divergence));
  }
  if (!divergences.empty() && !seen.refusal) {
    const auto show = [&](Ref ref) { observe(ref, site_of(ref.call, ref.result), monitor); };
    begin_snapshots();
    for_each_operand(call, show);
    for (int32_t i = 0; i < reply.result_count; ++i) show({position(), i});
  }
  if (!divergences.empty() || reference_.step_count() == program.calls.size()) return Next::Stop;
  try {
    adopt(call, seen, monitor);
  } catch (const Skip&) {
    return Next::Stop;
  }
  return Next::Continue;
}

}  // namespace stridefuzz
