#include "harness/oracle/twin.h"

#include <fmt/format.h>

#include "harness/oracle/unsupported.h"
#include "harness/program/op_table.h"
#include "harness/trace/exceptions.h"
#include "reference/model/overlap.h"

namespace stridefuzz {
namespace {

constexpr std::string_view kOverBudget = "over the memory budget";
constexpr std::string_view kWritesOverlap = "writes to a tensor that overlaps itself or another operand";
// The twin's fresh memory holds other bytes than the call's, so an element that both leave unwritten differs. They are
// NaN, which shows even where it is multiplied by zero.
constexpr uint8_t kTwinsFill = 0xff;

class StateReader {
 public:
  StateReader(Session& session, Budget budget) : session_(session), budget_(budget) {}

  void read(Ref ref, const Param* param) {
    session_.observe(ref, tensor_);
    const StorageState& held = tensor_.storage;
    state.has_stray_write = state.has_stray_write || held.has_stray_write;
    if (!tensor_.dtype) state.excuse = "a result has a dtype that is not modelled";
    if (tensor_.numel() > budget_.elements || tensor_.numel() < 0 || held.nbytes > budget_.bytes)
      state.excuse = kOverBudget;
    const auto storage = static_cast<size_t>(std::find(names_.begin(), names_.end(), held.name) - names_.begin());
    if (storage == names_.size()) {
      names_.push_back(held.name);
      state.storages.push_back({held.nbytes, {held.bytes.begin(), held.bytes.end()}});
    }
    (param != nullptr || !has_results ? state.operands : state.results)
        .push_back({tensor_, tensor_.dtype.value_or(DType::UInt8), tensor_.conj, tensor_.neg, storage, param});
  }

  void read_operands(const Call& call) {
    for (size_t p = 0; p < call.args.size(); ++p)
      for_each_ref(call.args[p], [&](Ref ref) { read(ref, &call.op->params[p]); });
  }

  CallState finish(int32_t position, const Reply& reply) && {
    has_results = true;
    if (reply.refused) state.refusal = session_.refusal();
    if (reply.out_of_memory || reply.result_count > budget_.results) state.excuse = kOverBudget;
    for (int32_t i = 0; i < reply.result_count && state.excuse.empty(); ++i) read({position, i}, nullptr);
    return std::move(state);
  }

  CallState state;
  bool has_results = false;

 private:
  Session& session_;
  Budget budget_;
  TensorState tensor_;
  Ints names_;
};

// Gives the operands' places, and points the call at them.
Refs declare_operands(Session& session, Call& call, const CallState& before, size_t leaves, size_t kept) {
  session.rewind(kept);
  for (const CallState::Bytes& storage : before.storages) {
    Call declaration = storage_call(DType::UInt8, storage.nbytes);
    declaration.args[StorageArg::kResizable] = storage.resizable;
    session.declare_unobserved(declaration, storage.data);
  }
  Refs places;
  for (const CallState::View& operand : before.operands) {
    Call input = input_call({static_cast<int32_t>(kept + operand.storage), 0}, operand);
    input.args[InputArg::kDType] = operand.dtype;
    input.args[InputArg::kConj] = operand.conj;
    input.args[InputArg::kNeg] = operand.neg;
    const bool is_leaf = leaves > 0 && operand.param != nullptr && category(operand.dtype) >= Category::Floating;
    leaves -= is_leaf ? 1 : 0;
    session.track_gradients(is_leaf);
    session.declare_unobserved(input, {});
    places.push_back({static_cast<int32_t>(kept + before.storages.size() + places.size()), 0});
  }
  size_t next = 0;
  for_each_operand(call, [&](Ref& ref) { ref = places[next++]; });
  return places;
}

// The twin's copies do not overlap, so it cannot say what such a call should give.
bool overlaps_any(const CallState::View& written, const CallState& before) {
  Storage storage{.nbytes = before.storages[written.storage].nbytes};
  const auto begin = [](const CallState::View& view) { return view.storage_offset * itemsize(view.dtype); };
  const auto end = [](const CallState::View& view) { return cells_needed(view) * itemsize(view.dtype); };
  return (!written.is_empty() && overlaps_itself({written, &storage, written.dtype})) ||
         std::ranges::any_of(before.operands, [&](const CallState::View& other) {
           // An empty out is resized, and may then reach any other operand.
           return &other != &written && other.storage == written.storage &&
                  (written.is_empty() || (begin(written) < end(other) && begin(other) < end(written)));
         });
}

bool reaches_outside(const Op& op, const CallState& after) {
  return after.has_stray_write || std::ranges::any_of(outputs_of(op, after), [&](const CallState::View* output) {
           return !after.is_inside(*output) || (!output->is_empty() && after.storages[output->storage].data.empty());
         });
}

// It is all that most calls need.
bool have_same_bytes(const CallState& a, const CallState::View& in_a, const CallState& b, const CallState::View& in_b) {
  return in_a.conj == in_b.conj && in_a.neg == in_b.neg && a.packed(in_a) == b.packed(in_b);
}

}  // namespace

CallState state_after(Session& session, const Call& call, int32_t position, const Reply& reply, Budget budget) {
  StateReader reader(session, budget);
  if (!reply.refused) reader.read_operands(call);
  return std::move(reader).finish(position, reply);
}

CallState call_on(Session& session, const Call& call, const CallState& before, CallConditions conditions, Budget budget,
                  size_t kept) {
  Call own = call;
  const Refs places = declare_operands(session, own, before, 0, kept);
  session.set_conditions(conditions);
  const Reply reply = session.run(own);
  return state_after(session, own, static_cast<int32_t>(kept + before.storages.size() + places.size()), reply, budget);
}

CallState gradients_on(Session& session, const Call& call, const CallState& before, size_t leaves,
                       CallConditions conditions, Budget budget) {
  Call own = call;
  const Refs places = declare_operands(session, own, before, leaves, 0);
  const auto forward = static_cast<int32_t>(before.storages.size() + places.size());
  const auto own_count = static_cast<size_t>(std::ranges::count_if(before.operands, &CallState::View::param));
  const std::span<const Ref> incoming = std::span(places).subspan(own_count);
  session.set_conditions(conditions);
  Reply reply = session.run(own);
  StateReader reader(session, budget);
  reader.state.are_gradients = true;
  if (!reply.refused && std::cmp_not_equal(reply.result_count, incoming.size())) {
    reader.state.excuse = "the forward pass diverges or stops, which is eager's to answer for";
  } else if (!reply.refused) {
    reply = session.backward(forward, incoming, std::span(places).first(own_count));
  }
  reader.read_operands(own);
  for (const Ref ref : incoming) reader.read(ref, nullptr);
  return std::move(reader).finish(forward + 1, reply);
}

void count_excuse(const ValueVerdict& verdict, Monitor& monitor) {
  switch (verdict.excuse) {
    using enum ValueVerdict::Excuse;
    case Close: return monitor.excused("values are close, as torch.testing.assert_close has it");
    case Envelope: return monitor.excused("values are inside their envelope, and plain values agree");
    case EnvelopeAlone: return monitor.excused("values are inside their envelope, and the call takes no plain values");
    case Random: return monitor.excused(kRandomValues);
    case None:
    case Declared: return;  // it is counted under the reason that is declared
  }
}

OnPlainValues outcome_on_plain_values(bool is_compared, const Divergences& divergences) {
  if (std::ranges::count(divergences, Aspect::Elements, &Divergence::aspect) > 0) return OnPlainValues::Diverges;
  return is_compared && divergences.empty() ? OnPlainValues::Agrees : OnPlainValues::IsInvalid;
}

TwinCheck::TwinCheck(const Call& call, CallState before, Perform eager, const Contract& contract, int threads,
                     Monitor& monitor, bool has_plain_values)
    : call_(call),
      op_(*call.op),
      before_(std::move(before)),
      eager_(std::move(eager)),
      contract_(contract),
      conditions_{.threads = threads},
      monitor_(monitor),
      has_plain_values_(has_plain_values) {
  excuse_ = why_invalid(call, before_);
  if (excuse_.empty() && !contract.is_exact()) excuse_ = why_only_on_eager(op_);
  if (excuse_.empty()) excuse_ = find_right();
}

CallState TwinCheck::on_eager(const CallState& operands, CallConditions conditions) const {
  monitor_.enters_twin(true);
  CallState after = eager_(operands, conditions);
  monitor_.enters_twin(false);
  return after;
}

CallConditions TwinCheck::twins_conditions() const { return {conditions_.seed, kTwinsFill, conditions_.threads}; }

std::string_view TwinCheck::find_right() {
  for (const CallState::View& operand : before_.operands) {
    if (operand.is_written() && overlaps_any(operand, before_)) return kWritesOverlap;
  }
  const bool breaks_needs = breaks_declared_needs(op_, before_);
  if (breaks_needs && !contract_.meets_declared_needs) return "the op is tagged as needing contiguous operands";
  plain_ = plain_twin(before_);
  right_ = twin_ = on_eager(plain_, twins_conditions());
  if (!twin_.excuse.empty()) return twin_.excuse;
  if (twin_.refusal) return "the plain twin is refused, so the call is invalid";
  // After a crash it would be too late to ask, so a program that runs by itself asks first.
  if (reaches_outside(op_, twin_) || (!monitor_.is_in_batch() && reads_beyond_operands())) return kTwinIsUnsafe;
  for (size_t i = 0; i < before_.operands.size(); ++i) {
    const CallState::View& given = before_.operands[i];
    if (given.is_written() && given.param->name == "self" && given.sizes != twin_.operands[i].sizes)
      return "an in-place op resizes its operand, after which it reads undefined elements";
  }
  // An op may write to more than its schema says.
  for (size_t i = 0; i < before_.operands.size(); ++i) {
    if (twin_.storages[twin_.operands[i].storage].data != plain_.storages[i].data &&
        overlaps_any(before_.operands[i], before_))
      return kWritesOverlap;
  }
  // Eager cannot be asked about such layouts, so the twin gives the values and nothing gives the strides.
  if (breaks_needs) contract_.strides = Severity::Ignored;
  if (contract_.is_exact() || breaks_needs) return {};
  right_ = on_eager(before_, conditions_);
  if (!right_.excuse.empty()) return right_.excuse;
  // An op that writes more than its schema says still has a layout to predict.
  const Contract of_eager{.aliasing = contract_.has_memory() ? Severity::Error : Severity::Ignored};
  const Perform again = [this](const CallState& operands, CallConditions own) { return on_eager(operands, own); };
  const bool agrees = !right_.refusal && compare_with(twin_, right_, of_eager, rerun_by(again, {})).empty();
  return agrees || !excuse_.empty() ? excuse_ : "eager differs from its plain twin, which is eager's to answer for";
}

// Such a call is invalid, and is accepted only by chance.
bool TwinCheck::reads_beyond_operands() {
  if (reads_beyond_) return *reads_beyond_;
  const CallState again = on_eager(padded(plain_), twins_conditions());
  const auto are_close = [](const Values& a, const Values& b) { return !first_difference(a, b); };
  return reads_beyond_.emplace(
      again.refusal || reaches_outside(op_, again) ||
      !std::ranges::equal(values_of_outputs(op_, again), values_of_outputs(op_, twin_), are_close));
}

// The elements that change with the bytes in fresh memory and in `out`.
std::vector<ElementAt> TwinCheck::unwritten_in_twin() const {
  const OutputValues first = values_of_outputs(op_, twin_);
  const OutputValues again = values_of_outputs(op_, on_eager(with_other_outs(plain_), conditions_));
  std::vector<ElementAt> unwritten;
  for (size_t output = 0; output < std::min(first.size(), again.size()); ++output) {
    const std::vector<Element>& elements = again[output].elements;
    const Tolerance tolerance = tolerance_for(first[output]);
    for (size_t i = 0; i < std::min(elements.size(), first[output].elements.size()); ++i) {
      if (!is_close(elements[i], first[output].elements[i], tolerance)) unwritten.push_back({output, i});
    }
  }
  return unwritten;
}

OutputValues TwinCheck::values_under(const Variation& variation, const Perform& perform, const CallState& operands,
                                     CallConditions conditions) const {
  const std::vector<const CallState::View*> outputs = outputs_of(op_, twin_);
  // From integers alone, an integer is exact.
  const auto is_exact = [&, from_integers = variation.changes_operands() &&
                                            !reads_floats(operands)](const CallState::View* output) {
    return from_integers && category(output->dtype) < Category::Floating;
  };
  if (std::ranges::all_of(outputs, is_exact) || (variation.on_one_thread && conditions.threads == 1)) return {};
  conditions.seed += variation.seed;
  if (variation.on_one_thread) conditions.threads = 1;
  const CallState after = perform(varied(operands, variation), conditions);
  OutputValues values = after.has_stray_write ? OutputValues{} : values_of_outputs(op_, after);
  for (size_t i = 0; i < std::min(values.size(), outputs.size()); ++i) {
    if (is_exact(outputs[i])) values[i].elements.clear();
  }
  return values;
}

Rerun TwinCheck::rerun_by(const Perform& call, const Contract& contract) const {
  if (has_plain_values_) return {call};
  return {call, [this, call, contract] {
            if (!reads_floats(before_)) return OnPlainValues::IsInvalid;
            UncountedMonitor uncounted(monitor_);
            TwinCheck plain(call_, with_plain_values(before_), eager_, contract, conditions_.threads, uncounted,
                            /*has_plain_values=*/true);
            if (!plain.excuse().empty()) return OnPlainValues::IsInvalid;
            const Divergences found = plain.judge(call(plain.before(), conditions_), plain.rerun_by(call, contract));
            return outcome_on_plain_values(plain.excuse().empty(), found);
          }};
}

Divergences TwinCheck::compare_outputs(const CallState& right, const CallState& seen, const Rerun& rerun) const {
  const std::vector<const CallState::View*> wanted = outputs_of(op_, right);
  const std::vector<const CallState::View*> found = outputs_of(op_, seen);
  ValueTrial trial{OutputValues(wanted.size()), OutputValues(wanted.size())};
  bool is_equal = true;
  for (size_t i = 0; i < wanted.size(); ++i) {
    // Sizes differ here only in an output that is free.
    if (wanted[i]->is_absent() || wanted[i]->sizes != found[i]->sizes ||
        have_same_bytes(right, *wanted[i], seen, *found[i]))
      continue;
    trial.right[i] = right.values(*wanted[i]);
    trial.seen[i] = seen.values(*found[i]);
    is_equal = false;
  }
  if (is_equal) return {};
  const bool may_leave = may_leave_unwritten(op_);
  std::vector<ElementAt> unwritten = may_leave ? unwritten_in_twin() : std::vector<ElementAt>{};
  if (!unwritten.empty()) {
    for (const auto& [output, i] : unwritten) {
      if (i < trial.right.at(output).elements.size())
        trial.right[output].elements[i] = trial.seen[output].elements[i] = 0;
    }
    monitor_.excused(kUninitialisedValues);
  }
  for (size_t i = 0; i < wanted.size(); ++i) {
    const std::optional<size_t> forward = twin_.are_gradients ? std::nullopt : std::optional(i);
    const std::string_view reason = first_difference(trial.seen[i], trial.right[i])
                                        ? why_values_are_free(op_, forward, before_, conditions_.threads)
                                        : "";
    trial.is_free.push_back(!reason.empty());
    if (!reason.empty()) monitor_.excused(reason);
  }
  const Perform twin = [this](const CallState& operands, CallConditions own) { return on_eager(operands, own); };
  trial.twin = [&](const Variation& variation) { return values_under(variation, twin, plain_, twins_conditions()); };
  if (rerun.call)
    trial.call = [&](const Variation& variation) { return values_under(variation, rerun.call, before_, conditions_); };
  trial.on_plain_values = rerun.on_plain_values;
  trial.most_elements = most_elements(before_);

  const ValueVerdict verdict = compare_values(trial);
  count_excuse(verdict, monitor_);
  if (!may_leave && !verdict.wrong.empty()) unwritten = unwritten_in_twin();
  Divergences divergences;
  for (const ElementAt place : verdict.wrong) {
    const std::string label = label_of_output(op_, seen, place.output);
    divergences.push_back(wrong_values(
        op_, seen, place.output,
        std::ranges::count(unwritten, place) > 0
            ? fmt::format("element {} of {} is left unwritten on contiguous operands", place.element, label)
            : wrong_element_text(trial, verdict, place, label)));
  }
  return divergences;
}

Divergences TwinCheck::compare_with(const CallState& right, const CallState& seen, const Contract& contract,
                                    const Rerun& rerun) {
  Divergences found = compare_effects({op_, before_, right, seen}, contract);
  const auto spoils_values = [](const Divergence& each) {
    return each.kind == Kind::Refuses || each.kind == Kind::Shape || each.aspect == Aspect::Bounds;
  };
  // A call that has written outside its memory is not made again.
  if (contract.has_memory() && std::ranges::none_of(found, spoils_values))
    std::ranges::move(compare_outputs(right, seen, seen.has_stray_write ? Rerun{} : rerun), std::back_inserter(found));
  if (!found.empty() && reads_beyond_operands()) {
    excuse_ = kTwinIsUnsafe;
    found.clear();
  }
  sort_worst_first(found, contract);
  return found;
}

Divergences TwinCheck::judge(const CallState& seen, const Rerun& rerun) {
  excuse_ = seen.excuse;
  if (seen.refusal && excuse_.empty()) excuse_ = seen.refusal->declared;
  if (seen.refusal && excuse_.empty())
    excuse_ = contract_.is_exact() ? why_it_may_refuse(op_, before_) : unsupported_reason(*seen.refusal);
  return excuse_.empty() ? compare_with(right_, seen, contract_, rerun) : Divergences{};
}

bool TwinCheck::is_its_own_twin() const {
  const auto is_plain = [&](const CallState::View& operand) {
    const size_t i = &operand - before_.operands.data();
    return static_cast<const Layout&>(operand) == plain_.operands[i] && operand.storage == i &&
           before_.storages[i].nbytes == plain_.storages[i].nbytes;
  };
  return contract_.is_exact() && std::ranges::all_of(before_.operands, is_plain);
}

void TwinCheck::describe(Verdict& verdict) const {
  verdict.excuse = right_.refusal ? right_.refusal->message : excuse_;
  verdict.outputs.clear();
  if (!excuse_.empty()) return;
  for (const CallState::View* output : outputs_of(op_, right_))
    verdict.outputs.push_back({{output->sizes.begin(), output->sizes.end()}, output->dtype});
}

}  // namespace stridefuzz
