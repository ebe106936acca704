// The passes for a target that shows only its end state.
#include <utility>

#include "harness/generate/editing.h"
#include "harness/minimize/passes.h"

namespace stridefuzz {
namespace {

void offer_without_last_call(const Program& program, const Offer& offer) {
  Program variant = program;
  for_each_operand(program.calls.back(), [&](Ref ref) {
    if (!program.calls[ref.call].op->is_declaration() && !variant.returned.contains(ref))
      variant.returned.push_back(ref);
  });
  std::vector<bool> removed(program.calls.size());
  removed.back() = true;
  remove_calls(variant, removed);
  offer(std::move(variant));
}

// The call becomes an input with the layout of its result: in the same storage, or with `apart` in one of its own.
void offer_as_input(const Program& program, int32_t position, const Interpreter& reference, bool apart,
                    const Offer& offer) {
  const Tensor* result = reference.find({position, 0});
  if (result == nullptr || reference.outcome(position).result_count > 1 || has_overflowed(*result)) return;
  Program variant = program;
  std::optional<Ref> storage;
  for (int32_t i = 0; i < position && !apart; ++i) {
    if (program.calls[i].op == &storage_op() && reference.find({i, 0})->storage == result->storage) storage = Ref{i, 0};
  }
  if (!storage && !apart) return;
  if (apart) {
    insert_calls(variant, position, {storage_call(result->dtype, result->storage->nbytes / itemsize(result->dtype))});
    storage = Ref{position++, 0};
  }
  Program before{{variant.calls.begin(), variant.calls.begin() + position}, {}};
  append_input(before, storage.value(), *result, result->dtype, result->conj, result->neg);
  variant.calls[position] = before.calls.back();
  offer(std::move(variant));
}

std::vector<int32_t> op_positions(const Program& program) {
  std::vector<int32_t> positions;
  for (int32_t i = 0; std::cmp_less(i, program.calls.size()); ++i) {
    if (!program.calls[i].op->is_declaration()) positions.push_back(i);
  }
  return positions;
}

}  // namespace

void offer_end_state_variants(const Program& program, Budget budget, const Offer& offer) {
  offer_without_last_call(program, offer);
  Interpreter reference(budget, Tracking::LayoutsOnly);
  for (int32_t i = 0; std::cmp_less(i + 1, program.calls.size()); ++i) {
    reference.step(program.calls[i]);
    if (program.calls[i].op->is_declaration()) continue;
    offer_as_input(program, i, reference, true, offer);
    offer_as_input(program, i, reference, false, offer);
  }
  for (size_t i = 0; i < program.returned.size(); ++i) {
    Program variant = program;
    variant.returned.erase_at(i);
    offer(variant);
    variant.returned = {program.returned[i]};
    offer(std::move(variant));
  }
}

void carry_returns(const Program& original, Program& varied) {
  const std::vector<int32_t> before = op_positions(original);
  const std::vector<int32_t> after = op_positions(varied);
  varied.returned.clear();
  for (const Ref ref : original.returned) {
    const auto order = static_cast<size_t>(std::find(before.begin(), before.end(), ref.call) - before.begin());
    if (order < after.size() && before.size() == after.size()) varied.returned.push_back({after[order], ref.result});
  }
}

}  // namespace stridefuzz
