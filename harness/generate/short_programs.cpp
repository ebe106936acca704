#include "harness/generate/short_programs.h"

#include <utility>

#include "harness/generate/editing.h"

namespace stridefuzz {

ShortPrograms::ShortPrograms(const OpPool& pool) {
  for (const Op* op : pool) {
    if (op->family == Family::View) {
      by_class_[0].push_back(op);
    } else {
      by_class_[op->written_param() == size_t{0} ? 1 : 2].push_back(op);
    }
  }
  for (OpPool& ops : by_class_) {
    if (ops.empty()) ops = pool;
  }
}

Program ShortPrograms::chain(uint64_t seed) {
  random_ = Random(seed);
  draft_.clear();
  draft_.prefer_plain_inputs(random_.percent(60));
  std::optional<Ref> previous;
  for (int64_t left = 1 + random_.weighted({25, 45, 22, 8}); left > 0; --left) {
    const OpPool& ops = by_class_[random_.weighted({40, 25, 35})];
    const std::optional<int32_t> position =
        draft_.add_drawn(*ops[random_.pick(std::ssize(ops))], random_.percent(80) ? previous : std::nullopt);
    if (!position) continue;
    const Outcome& outcome = draft_.reference().outcome(*position);
    if (outcome.status == Status::Refused) break;
    if (outcome.result_count > 0) previous = Ref{*position, static_cast<int32_t>(random_.pick(outcome.result_count))};
  }
  return with_returns(draft_.program());
}

Program ShortPrograms::slice(const Program& program, uint64_t seed) {
  random_ = Random(seed);
  auto last = static_cast<size_t>(random_.pick(std::ssize(program.calls)));
  while (program.calls[last].op->is_declaration() && last + 1 < program.calls.size()) ++last;
  std::vector<bool> removed = calls_leading_to(program, last);
  removed.flip();
  removed.resize(program.calls.size(), true);
  Program sliced = program;
  remove_calls(sliced, removed);
  return count_op_calls(sliced) <= kMostShortCalls ? with_returns(std::move(sliced)) : Program{};
}

Program ShortPrograms::with_returns(Program program) {
  program.returned.clear();
  remove_unused_declarations(program);
  reference_.run(program);
  std::vector<bool> used(program.calls.size());
  for (const Call& call : program.calls) for_each_operand(call, [&](Ref ref) { used[ref.call] = true; });
  for (int32_t i = 0; std::cmp_less(i, program.calls.size()); ++i) {
    const Op& op = *program.calls[i].op;
    const int32_t results = op.returns == Returns::Storage ? 0 : reference_.outcome(i).result_count;
    if (results == 0) continue;
    const Ref result{i, static_cast<int32_t>(random_.pick(results))};
    if (used[i] ? random_.percent(12) : !op.written_param() || random_.flip()) {
      program.returned.push_back(result);
    } else if (!used[i]) {
      // A write shows in the first tensor of its storage, which is seen anyway if it is an input.
      int32_t first = 0;
      while (reference_.find({first, 0}) == nullptr ||
             reference_.find({first, 0})->storage != reference_.find(result)->storage)
        ++first;
      if (!program.calls[first].op->is_declaration() && !program.returned.contains({first, 0}))
        program.returned.push_back({first, 0});
    }
  }
  program.returns_list = program.returned.size() == 1 && random_.percent(20);
  return program;
}

}  // namespace stridefuzz
