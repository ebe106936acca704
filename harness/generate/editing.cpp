#include "harness/generate/editing.h"

namespace stridefuzz {
namespace {

template <typename Visit>
void for_each_use(Program& program, size_t first_call, Visit visit) {
  for (size_t i = first_call; i < program.calls.size(); ++i) for_each_operand(program.calls[i], visit);
  for (Ref& ref : program.returned) visit(ref);
}

}  // namespace

void remove_calls(Program& program, std::vector<bool> removed) {
  SmallVector<int32_t, 64> new_position;
  int32_t kept = 0;
  for (size_t i = 0; i < program.calls.size(); ++i) {
    for_each_operand(program.calls[i], [&](Ref& ref) {
      if (removed[ref.call]) removed[i] = true;
      ref.call = new_position[ref.call];
    });
    new_position.push_back(kept);
    if (removed[i]) continue;
    if (static_cast<size_t>(kept) != i) program.calls[kept] = std::move(program.calls[i]);
    ++kept;
  }
  program.calls.resize(kept);
  Refs returned;
  for (const Ref ref : program.returned) {
    if (!removed[ref.call]) returned.push_back({new_position[ref.call], ref.result});
  }
  program.returned = returned;
}

void remove_unused_declarations(Program& program) {
  std::vector<bool> unused(program.calls.size(), true);
  for (const Ref ref : program.returned) unused[ref.call] = false;
  for (size_t i = program.calls.size(); i-- > 0;) {
    if (!program.calls[i].op->is_declaration()) unused[i] = false;
    if (!unused[i]) for_each_operand(program.calls[i], [&](Ref ref) { unused[ref.call] = false; });
  }
  remove_calls(program, std::move(unused));
}

void insert_calls(Program& program, int32_t position, std::vector<Call> calls) {
  for_each_use(program, position,
               [&](Ref& ref) { ref.call += ref.call >= position ? static_cast<int32_t>(calls.size()) : 0; });
  program.calls.insert(program.calls.begin() + position, std::make_move_iterator(calls.begin()),
                       std::make_move_iterator(calls.end()));
}

void replace_uses(Program& program, Ref from, Ref to, int32_t after) {
  for_each_use(program, after + 1, [&](Ref& ref) { ref = ref == from ? to : ref; });
}

}  // namespace stridefuzz
