#include "harness/generate/mutator.h"

#include "harness/generate/editing.h"
#include "harness/generate/reshaping.h"
#include "harness/program/op_table.h"

namespace stridefuzz {
namespace {

std::optional<Ref> subject_of(const Call& call) {
  const std::optional<size_t> self = call.op->find(Role::Self);
  return self ? std::optional(std::get<Ref>(call.args[*self])) : std::nullopt;
}

std::optional<Ref> first_result(std::optional<int32_t> position) {
  return position ? std::optional(Ref{*position, 0}) : std::nullopt;
}

}  // namespace

OpPool all_callable_ops() {
  OpPool pool;
  for (const Op& op : all_ops()) {
    if (!op.is_declaration()) pool.push_back(&op);
  }
  return pool;
}

Mutator::Mutator(OpPool pool, ProgramShape shape, SamplePool* samples, Probes probes)
    : pool_(std::move(pool)),
      shape_(shape),
      samples_(samples),
      in_pool_(kMaxOps),
      chains_(random_, draft_, pool_, samples, std::move(probes)) {
  if (shape.dense_inputs && !shape.in_any_order) draft_.prefer_images();
  for (const Op* op : samples != nullptr ? samples->pool() : OpPool{}) in_pool_[op->index] = true;
  for (const Op* op : pool_) {
    in_pool_[op->index] = true;
    const bool writes_subject = op->written_param() == size_t{0};
    by_class_[op->family == Family::View ? 0 : 2 - static_cast<int>(writes_subject)].push_back(op);
  }
  for (OpPool& ops : by_class_) {
    if (ops.empty()) ops = pool_;
  }
}

void Mutator::start(uint64_t seed) {
  random_ = Random(seed);
  draft_.clear(shape_.most_calls);
  if (shape_.chained) draft_.prefer_plain_inputs(random_.percent(60));
  constexpr uint64_t kProgramsPerChange = 4;
  if (programs_++ % kProgramsPerChange != 0 || pool_.empty()) return;
  const size_t oldest = (programs_ / kProgramsPerChange) % swarm_.size();
  for (size_t i = 0; i < swarm_.size(); ++i) {
    if (i == oldest || swarm_[i] == nullptr) swarm_[i] = pool_[random_.pick(std::ssize(pool_))];
  }
}

const Op& Mutator::any_op() { return *swarm_[random_.pick(std::ssize(swarm_))]; }

const Program& Mutator::finish() {
  Program& program = draft_.program();
  if (shape_.chained) choose_returns(program);
  remove_unused_declarations(program);
  return as_the_target_takes(program);
}

// This target can be handed only dense inputs. Any other would be rebuilt inside the function, where its layout tests
// nothing.
const Program& Mutator::as_the_target_takes(Program& program) {
  return shape_.dense_inputs ? lone_ = on_dense_inputs(program, shape_.in_any_order, random_) : program;
}

// Chooses results to return, so that every call affects what is observed. Some further ones are returned at random.
void Mutator::choose_returns(Program& program) {
  const Interpreter& reference = draft_.reference();
  std::vector<bool> used(program.calls.size());
  for (const Call& call : program.calls) for_each_operand(call, [&](Ref ref) { used[ref.call] = true; });
  for (int32_t i = 0; std::cmp_less(i, program.calls.size()); ++i) {
    const Op& op = *program.calls[i].op;
    const int32_t results = op.returns == Returns::Storage ? 0 : reference.outcome(i).result_count;
    if (results == 0 || (op.is_declaration() && !used[i])) continue;
    const Ref result{i, static_cast<int32_t>(random_.pick(results))};
    if (used[i] ? random_.percent(12) : !op.written_param() || random_.flip()) {
      program.returned.push_back(result);
    } else if (!used[i]) {
      // A write shows in the first tensor of its storage, which is seen anyway if it is an input.
      int32_t first = 0;
      while (first < i && (reference.find({first, 0}) == nullptr ||
                           reference.find({first, 0})->storage != reference.find(result)->storage))
        ++first;
      if (!program.calls[first].op->is_declaration() && !program.returned.contains({first, 0}))
        program.returned.push_back({first, 0});
    }
  }
  program.returns_list = program.returned.size() == 1 && random_.percent(20);
}

// Views, writes and copies are about equally likely to follow one another. Nothing follows a refusal.
void Mutator::append_chain(int64_t count) {
  for (count = std::min(count, 1 + random_.weighted({25, 45, 22, 8})); count > 0 && !draft_.is_full(); --count) {
    const size_t steps = draft_.reference().step_count();
    if (steps > 0 && draft_.reference().outcome(steps - 1).status == Status::Refused) return;
    const OpPool& ops = by_class_[random_.weighted({40, 25, 35})];
    draft_.add_drawn(*ops[random_.pick(std::ssize(ops))], random_.percent(80) ? draft_.last_tensor() : std::nullopt);
  }
}

void Mutator::start_chain() {
  draft_.clear(static_cast<int>(random_.between(2 + (shape_.longest_chain / 8), shape_.longest_chain)));
}

const Program& Mutator::generate_chain(uint64_t seed) {
  start(seed);
  start_chain();
  chains_.extend(/*with_samples=*/false);
  return finish();
}

const Program& Mutator::explore(uint64_t seed, const Program* parent, std::optional<Draw>& tried) {
  start(seed);
  // Chains matter most to compilers. On a target that is observed after each call, they add only operands that alias
  // each other or come from a kernel.
  const int64_t share_of_chains = shape_.dense_inputs                        ? 90
                                  : shape_.longest_chain > shape_.most_calls ? 65
                                  : shape_.chained                           ? 35
                                                                             : 6;
  if (pool_.size() + samples_->pool().size() > 1 && random_.percent(share_of_chains)) {
    start_chain();
    int64_t room = 1 + random_.pick(shape_.longest_chain / 2);
    if (parent != nullptr && random_.percent(30)) {
      copy(*parent, parent->calls.size(), [&](size_t, Call call) -> std::optional<Ref> {
        const bool stays = call.op->is_declaration() ||
                           (room-- > 0 && (call.op->has_rule() || samples_->takes_any_operands(*call.op)));
        return stays ? add_if_valid(std::move(call)) : std::nullopt;
      });
    }
    chains_.extend(/*with_samples=*/true);
    if (has_unruled_op(draft_.program())) return finish();
  }
  tried = samples_->next();
  return as_the_target_takes(lone_ = program_of(samples_->laid_out(*tried)));
}

void Mutator::append_calls(int64_t count) {
  if (shape_.chained) return append_chain(count);
  for (; count > 0 && !draft_.is_full(); --count) draft_.add_drawn(any_op());
}

std::optional<Ref> Mutator::add(Call call) {
  if (!call.op->is_declaration() && draft_.is_full()) return std::nullopt;
  return first_result(draft_.add(std::move(call)));
}

// Drops the call if it is now refused. Edits of earlier calls cause many such refusals, which cost time and find
// little.
std::optional<Ref> Mutator::add_if_valid(Call call) {
  const std::optional<Ref> added = add(std::move(call));
  if (!added || draft_.reference().outcome(added->call).status != Status::Refused) return added;
  draft_.undo();
  return std::nullopt;
}

void Mutator::nudge(Call& call) {
  SmallVector<int64_t*, 16> numbers;
  for (Arg& arg : call.args) {
    if (auto* number = std::get_if<int64_t>(&arg)) numbers.push_back(number);
    if (auto* list = std::get_if<Ints>(&arg)) {
      for (int64_t& number : *list) numbers.push_back(&number);
    }
  }
  if (numbers.empty()) return;
  int64_t& number = *numbers[random_.pick(std::ssize(numbers))];
  const int64_t neighbour = exact_add(number, random_.flip() ? 1 : -1);
  number = random_.percent(75) && neighbour != kOverflow ? neighbour : random_.pick(3);
}

std::optional<Ref> Mutator::apply(Edit edit, Call call) {
  switch (edit) {
    case Edit::Drop:
      // Later calls take its operand in place of its result.
      return call.op->returns == Returns::Tensor ? subject_of(call) : std::nullopt;
    case Edit::Redraw: return first_result(draft_.add_drawn(*call.op, subject_of(call)));
    case Edit::ChangeOp: return first_result(draft_.add_drawn(any_op(), subject_of(call)));
    case Edit::InsertBefore: draft_.add_drawn(any_op(), subject_of(call)); break;
    case Edit::Nudge: {
      Call nudged = call;
      nudge(nudged);
      if (const auto added = add(std::move(nudged))) return added;
      break;
    }
    case Edit::Relay:
    case Edit::Borrow: {
      const Layout layout = input_layout(call);
      if (edit == Edit::Borrow) {
        if (const auto other = draft_.existing([&](const Tensor& t) { return t.dim() == layout.dim(); }))
          return other->ref;
      }
      const auto* given = std::get_if<DType>(&call.args[InputArg::kDType]);
      const DType dtype = given != nullptr ? *given : draft_.reference().find(std::get<Ref>(call.args[0]))->dtype;
      const bool valid = exact_product(layout.sizes) != kOverflow &&
                         std::all_of(layout.sizes.begin(), layout.sizes.end(), [](int64_t s) { return s >= 0; });
      if (valid && layout.dim() <= kMaxRank)
        return draft_.new_input(layout.sizes, random_.percent(25) ? draft_.dtype(dtype) : dtype).ref;
      break;
    }
    case Edit::Keep: break;
  }
  return add(std::move(call));
}

Mutator::Edit Mutator::any_edit(const Call& call) {
  if (call.op == &storage_op()) return Edit::Nudge;
  if (call.op == &input_op()) return random_.percent(75) ? Edit::Relay : Edit::Nudge;
  return static_cast<Edit>(1 + random_.weighted({10, 40, 25, 15, 10}));
}

template <typename Placer>
void Mutator::copy(const Program& parent, size_t count, Placer place, const std::vector<bool>* only) {
  moved_.assign(count, std::nullopt);
  for (size_t i = 0; i < count; ++i) {
    if (only != nullptr && !(*only)[i]) continue;
    Call call = parent.calls[i];
    bool usable = call.op->is_declaration() || in_pool_[call.op->index];
    for_each_operand(call, [&](Ref& ref) {
      usable = usable && moved_[ref.call];
      if (!usable) return;
      ref = {moved_[ref.call]->call, moved_[ref.call]->result + ref.result};
      usable = draft_.reference().find(ref) != nullptr;
    });
    if (usable) moved_[i] = place(i, std::move(call));
  }
}

const Program& Mutator::generate(uint64_t seed, int calls) {
  start(seed);
  append_calls(calls);
  return finish();
}

const Program& Mutator::generate_one(const Op& op, uint64_t seed) {
  start(seed);
  draft_.add_drawn(op);
  return finish();
}

void Mutator::edit_all(const Program& parent) {
  // Drops the last calls of a full program, to leave room for new ones.
  int64_t room = shape_.most_calls - (shape_.most_calls / 8) - random_.pick(shape_.most_calls / 2);
  copy(parent, parent.calls.size(), [&](size_t, Call call) -> std::optional<Ref> {
    if (!call.op->is_declaration() && room-- <= 0) return std::nullopt;
    if (call.op != &storage_op() && random_.percent(35)) {
      const Edit edit = any_edit(call);
      return apply(edit, std::move(call));
    }
    return add_if_valid(std::move(call));
  });
}

void Mutator::add_variation(Call call) {
  const int64_t way = random_.weighted({45, 35, 8, 12});
  SmallVector<Ref*, 4> operands;
  for_each_operand(call, [&](Ref& ref) { operands.push_back(&ref); });
  if (way == 1 && !operands.empty()) {
    Ref& replaced = *operands[random_.pick(std::ssize(operands))];
    const Tensor old = *draft_.reference().find(replaced);
    replaced =
        draft_.new_input(old.sizes, old.dtype, call.op->wants.pairs && old.dim() > 0 ? call.op->wants : Wants{}).ref;
    add(std::move(call));
  } else if (way == 2) {
    apply(Edit::Nudge, std::move(call));
  } else {
    apply(way == 3 ? Edit::ChangeOp : Edit::Redraw, std::move(call));
  }
}

void Mutator::explore_around(const Program& parent, size_t focus) {
  const std::vector<bool> needed = calls_leading_to(parent, focus);
  copy(
      parent, focus + 1,
      [&](size_t position, Call call) -> std::optional<Ref> {
        if (position < focus) return add_if_valid(std::move(call));
        for (int64_t left = shape_.chained ? 1 : random_.between(4, 8); left > 0 && !call.op->is_declaration(); --left)
          add_variation(call);
        return std::nullopt;
      },
      &needed);
}

const Program& Mutator::mutate(const Program& parent, uint64_t seed, std::optional<size_t> focus) {
  start(seed);
  if (parent.calls.empty() || random_.percent(15)) {
    edit_all(parent);
  } else {
    size_t position =
        focus && *focus < parent.calls.size() ? *focus : static_cast<size_t>(random_.pick(std::ssize(parent.calls)));
    while (parent.calls[position].op->is_declaration() && position + 1 < parent.calls.size()) ++position;
    explore_around(parent, position);
  }
  append_calls(shape_.chained ? random_.pick(2) : shape_.most_calls);
  return finish();
}

const Program& Mutator::cross(const Program& first, const Program& second, uint64_t seed) {
  start(seed);
  const auto head = static_cast<size_t>(random_.between(0, std::ssize(first.calls) / 2));
  copy(first, head, [&](size_t, Call call) { return add_if_valid(std::move(call)); });
  copy(second, static_cast<size_t>(random_.between(0, std::ssize(second.calls))), [&](size_t, Call call) {
    if (call.op == &input_op()) return apply(random_.flip() ? Edit::Borrow : Edit::Relay, std::move(call));
    return add_if_valid(std::move(call));
  });
  append_calls(shape_.most_calls);
  return finish();
}

const Program& Mutator::vary(const Program& parent, uint64_t seed) {
  start(seed);
  const auto edited = static_cast<size_t>(random_.pick(std::ssize(parent.calls)));
  copy(parent, parent.calls.size(), [&](size_t position, Call call) {
    Edit edit = position == edited ? Edit::Nudge : Edit::Keep;
    if (position == edited && call.op != &storage_op() && random_.flip())
      edit = call.op == &input_op() ? Edit::Relay : Edit::Redraw;
    return apply(edit, std::move(call));
  });
  return finish();
}

}  // namespace stridefuzz
