#include "harness/generate/mutator.h"

#include "harness/generate/editing.h"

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

Mutator::Mutator(OpPool pool) : pool_(std::move(pool)), in_pool_(all_ops().size()) {
  for (const Op* op : pool_) in_pool_[op->index] = true;
}

void Mutator::start(uint64_t seed) {
  random_ = Random(seed);
  draft_.clear();
}

const Program& Mutator::finish() {
  Program& program = draft_.program();
  remove_unused_declarations(program);
  return program;
}

void Mutator::append_calls(int64_t count) {
  for (; count > 0; --count) draft_.add_drawn(any_op());
}

std::optional<Ref> Mutator::add(Call call) {
  if (!call.op->is_declaration() && draft_.is_full()) return std::nullopt;
  return first_result(draft_.add(std::move(call)));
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
      // What used its result goes on with its operand.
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
void Mutator::copy(const Program& parent, size_t count, Placer place) {
  moved_.assign(count, std::nullopt);
  for (size_t i = 0; i < count; ++i) {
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

const Program& Mutator::mutate(const Program& parent, uint64_t seed) {
  start(seed);
  // A full program gives up its end, so that there is always room for something new.
  const int64_t edit_percent = random_.one_of({15, 35, 60});
  int64_t room = kMaxGeneratedCalls - 4 - random_.pick(8);
  copy(parent, parent.calls.size(), [&](size_t, Call call) -> std::optional<Ref> {
    const bool declares = call.op->is_declaration();
    if (!declares && room-- <= 0) return std::nullopt;
    if (call.op != &storage_op() && random_.percent(edit_percent)) {
      const Edit edit = any_edit(call);
      return apply(edit, std::move(call));
    }
    // Repeating a refusal teaches little and costs much, and edits upstream cause many.
    const std::optional<Ref> added = add(std::move(call));
    if (!added || draft_.reference().outcome(added->call).status != Status::Refused || random_.percent(15))
      return added;
    const Call refused = draft_.program().calls.back();
    draft_.undo();
    return apply(Edit::Redraw, refused);
  });
  append_calls(random_.between(4, kMaxGeneratedCalls));
  return finish();
}

const Program& Mutator::cross(const Program& first, const Program& second, uint64_t seed) {
  start(seed);
  const auto keep_if_valid = [&](Call call) -> std::optional<Ref> {
    const std::optional<Ref> added = add(std::move(call));
    if (!added || draft_.reference().outcome(added->call).status != Status::Refused) return added;
    draft_.undo();
    return std::nullopt;
  };
  const auto head = static_cast<size_t>(random_.between(0, std::ssize(first.calls) / 2));
  copy(first, head, [&](size_t, Call call) { return keep_if_valid(std::move(call)); });
  copy(second, static_cast<size_t>(random_.between(0, std::ssize(second.calls))), [&](size_t, Call call) {
    if (call.op == &input_op()) return apply(random_.flip() ? Edit::Borrow : Edit::Relay, std::move(call));
    return keep_if_valid(std::move(call));
  });
  append_calls(random_.between(4, kMaxGeneratedCalls));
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
