#include "harness/oracle/calling.h"

namespace stridefuzz {
namespace {

constexpr std::string_view kOverBudget = "over the memory budget";

// Gives the operands' places, and points the call at them. The call's own place follows the last.
Refs declare_operands(Session& session, Call& call, const Snapshot& operands, size_t leaves, int32_t& position) {
  session.rewind(position);
  Ints storages;
  const int32_t first = position;
  for (const TensorState& operand : operands.tensors) {
    if (storages.contains(operand.storage.name)) continue;
    storages.push_back(operand.storage.name);
    Call declaration = storage_call(DType::UInt8, operand.storage.nbytes);
    declaration.args[StorageArg::kResizable] = operand.storage.resizable;
    session.declare(declaration, operand.storage.bytes);
    ++position;
  }
  Refs places;
  for (const TensorState& operand : operands.tensors) {
    const auto storage = static_cast<int32_t>(std::ranges::find(storages, operand.storage.name) - storages.begin());
    Call input = input_call({first + storage, 0}, operand);
    input.args[InputArg::kDType] = operand.dtype;
    input.args[InputArg::kConj] = operand.conj;
    input.args[InputArg::kNeg] = operand.neg;
    const bool is_leaf = leaves > 0 && operand.param != nullptr && category(operand.dtype) >= Category::Floating;
    leaves -= is_leaf ? 1 : 0;
    session.track_gradients(is_leaf);
    session.declare(input, {});
    places.push_back({position++, 0});
  }
  size_t next = 0;
  for_each_operand(call, [&](Ref& ref) { ref = places[next++]; });
  return places;
}

}  // namespace

Snapshot state_after(Session& session, const Call& call, int32_t position, const Reply& reply, Budget budget,
                     std::span<const Ref> incoming) {
  if (reply.out_of_memory || reply.result_count > budget.results) return {.excuse = kOverBudget};
  if (reply.refused) return {.refusal = session.refusal()};
  Snapshot after{.result_count = reply.result_count};
  const auto read = [&](Ref ref, const Param* param) {
    TensorState& tensor = after.tensors.emplace_back();
    session.observe(ref, tensor);
    tensor.param = param;
    tensor.site = std::ssize(after.tensors) - 1;
    if (tensor.has_unknown_dtype) after.excuse = "a result has a dtype that is not modelled";
    if (tensor.numel() > budget.elements || tensor.numel() < 0 || tensor.storage.nbytes > budget.bytes)
      after.excuse = kOverBudget;
    tensor.storage.own({tensor.storage.bytes.begin(), tensor.storage.bytes.end()});
  };
  for (int32_t i = 0; i < reply.result_count; ++i) read({position, i}, nullptr);
  for (size_t p = 0; p < call.args.size(); ++p)
    for_each_ref(call.args[p], [&](Ref ref) { read(ref, &call.op->params[p]); });
  for (const Ref ref : incoming) read(ref, nullptr);
  return after;
}

Snapshot call_on(Session& session, const Call& call, const Snapshot& operands, CallConditions conditions, Budget budget,
                 size_t kept) {
  Call own = call;
  auto position = static_cast<int32_t>(kept);
  declare_operands(session, own, operands, 0, position);
  session.set_conditions(conditions);
  const Reply reply = session.run(own);
  return state_after(session, own, position, reply, budget);
}

Snapshot gradients_on(Session& session, const Call& call, const Snapshot& operands, size_t leaves,
                      CallConditions conditions, Budget budget) {
  Call own = call;
  int32_t forward = 0;
  const Refs places = declare_operands(session, own, operands, leaves, forward);
  const auto own_count = static_cast<size_t>(std::ranges::count_if(operands.tensors, &TensorState::param));
  const std::span<const Ref> incoming = std::span(places).subspan(own_count);
  session.set_conditions(conditions);
  Reply reply = session.run(own);
  if (!reply.refused && std::cmp_not_equal(reply.result_count, incoming.size())) return {.excuse = kEagersToAnswerFor};
  if (!reply.refused) reply = session.backward(forward, incoming, std::span(places).first(own_count));
  Snapshot after = state_after(session, own, forward + 1, reply, budget, incoming);
  after.are_gradients = true;
  return after;
}

}  // namespace stridefuzz
