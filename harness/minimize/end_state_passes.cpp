// The passes for a target that shows only its end state.
#include <set>
#include <utility>

#include "harness/generate/editing.h"
#include "harness/minimize/passes.h"
#include "harness/program/python_spelling.h"

namespace stridefuzz {
namespace {

// Keeps the calls that lead to what is returned, and the writes that those or, with `to_inputs`, the caller could see.
Program without_dead_calls(Program program, Budget budget, bool to_inputs) {
  if (program.calls.empty() || !is_well_formed(program)) return program;
  Interpreter reference(budget, Tracking::LayoutsOnly);
  reference.run(program);
  std::vector<bool> dead(program.calls.size(), true);
  std::set<const Storage*> seen;
  const auto storage_of = [&](Ref ref) {
    return reference.find(ref) != nullptr ? reference.find(ref)->storage : nullptr;
  };
  const auto need = [&](Ref ref) {
    dead[ref.call] = false;
    seen.insert(storage_of(ref));
  };
  std::ranges::for_each(program.returned, need);
  if (returns_last_results(program)) dead.back() = false;
  for (int32_t i = 0; std::cmp_less(i, program.calls.size()) && to_inputs; ++i) {
    if (program.calls[i].op == &storage_op()) seen.insert(storage_of({i, 0}));
  }
  for (size_t i = program.calls.size(); i-- > 0;) {
    const Call& call = program.calls[i];
    for (size_t p = 0; p < call.args.size(); ++p) {
      if (call.op->params[p].written)
        for_each_ref(call.args[p], [&](Ref ref) { dead[i] = dead[i] && !seen.contains(storage_of(ref)); });
    }
    if (!dead[i]) for_each_operand(call, need);
  }
  remove_calls(program, std::move(dead));
  return program;
}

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

void offer_end_state_variants(const Program& program, Budget budget, const Offer& offer_as_it_is) {
  // A result that is no longer needed may be all that a long run of calls was there for.
  const Offer offer = [&](Program variant) {
    for (const bool to_inputs : {false, true}) offer_as_it_is(without_dead_calls(variant, budget, to_inputs));
    return offer_as_it_is(std::move(variant));
  };
  offer_without_last_call(program, offer);
  Interpreter reference(budget, Tracking::LayoutsOnly);
  for (int32_t i = 0; std::cmp_less(i + 1, program.calls.size()); ++i) {
    reference.step(program.calls[i]);
    if (program.calls[i].op->is_declaration()) continue;
    offer_as_input(program, i, reference, true, offer);
    offer_as_input(program, i, reference, false, offer);
    Program start = program;
    end_at(start, i);
    if (program.calls[i].op->has_rule() && reference.find({i, 0}) != nullptr) start.returned = {{i, 0}};
    offer_as_it_is(without_dead_calls(std::move(start), budget, /*to_inputs=*/false));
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
