#include "harness/oracle/twin.h"

#include <fmt/format.h>

#include "harness/oracle/unsupported.h"
#include "harness/program/op_table.h"
#include "harness/trace/exceptions.h"
#include "reference/model/overlap.h"

namespace stridefuzz {
namespace {

constexpr std::string_view kWritesOverlap = "writes to a tensor that overlaps itself or another operand";
// A float whose bytes are all one of these is NaN, or an ordinary number.
constexpr uint8_t kNanBytes = 0xff;
constexpr uint8_t kNumberBytes = 0x3f;
// The twin's fresh memory holds other bytes than the call's, so an element that both leave unwritten differs. They are
// NaN, which shows even where it is multiplied by zero.
constexpr uint8_t kTwinsFill = kNanBytes;

// The twin's copies do not overlap, so it cannot say what such a call should give.
bool overlaps_any(const TensorState& written, const Snapshot& before) {
  Storage storage{.nbytes = written.storage.nbytes};
  const auto begin = [](const TensorState& each) { return each.storage_offset * itemsize(each.dtype); };
  const auto end = [](const TensorState& each) { return cells_needed(each) * itemsize(each.dtype); };
  return (!written.is_empty() && overlaps_itself({written, &storage, written.dtype})) ||
         std::ranges::any_of(before.tensors, [&](const TensorState& other) {
           // An empty out is resized, and may then reach any other operand.
           return &other != &written && other.storage.name == written.storage.name &&
                  (written.is_empty() || (begin(written) < end(other) && begin(other) < end(written)));
         });
}

bool reaches_outside(const Op& op, const Snapshot& after) {
  return after.has_stray_write() || std::ranges::any_of(outputs_of(op, after), [&](size_t position) {
           const TensorState& output = after.tensors[position];
           return !is_inside_storage(output) || (!output.is_empty() && output.storage.bytes.empty());
         });
}

// An op computes in the dtype of its operands, and only then casts to a wider `out`. Its values show whether it did.
DType computed_in(const Values& of_out, const Snapshot& before) {
  for (const TensorState& operand : before.tensors) {
    const DType dtype = operand.dtype;
    const auto is_held = [&](Element each) { return is_close(rounded(each.real(), dtype), each, {}); };
    if (!operand.is_out() && category(dtype) == Category::Floating && !is_float8(dtype) && of_out.is_floating() &&
        itemsize(dtype) < itemsize(part_dtype(of_out.dtype)) && std::ranges::all_of(of_out.elements, is_held))
      return dtype;
  }
  return of_out.dtype;
}

bool hold_the_same(const TensorState& a, const TensorState& b) {
  return a.sizes == b.sizes && a.dtype == b.dtype && a.conj == b.conj && a.neg == b.neg &&
         std::ranges::equal(a.storage.bytes, b.storage.bytes);
}

OutputValues values_of_outputs(const Op& op, const Snapshot& after) { return values_at(after, outputs_of(op, after)); }

}  // namespace

TwinCheck::TwinCheck(const Call& call, Snapshot before, Perform eager, const Contract& contract, int threads,
                     Monitor& monitor, LastTwin* last, bool has_plain_values)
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
  if (excuse_.empty()) excuse_ = find_right(last);
}

Snapshot TwinCheck::on_eager(const Snapshot& operands, CallConditions conditions) const {
  monitor_.enters_twin(true);
  Snapshot after = eager_(operands, conditions);
  monitor_.enters_twin(false);
  return after;
}

CallConditions TwinCheck::twins_conditions() const {
  return {conditions_.seed, kTwinsFill, conditions_.threads, twins_role_};
}

// A fake kernel mostly checks nothing, so it also accepts a call that the op refuses for a good reason.
bool TwinCheck::refuses_only_emptiness() const {
  const auto has_size = [&](int64_t size) {
    return std::ranges::any_of(plain_.tensors, [&](const TensorState& each) { return each.sizes.contains(size); });
  };
  if (!is_custom(op_) || !has_size(0)) return false;
  int tries = 2;
  // A size that another dim has, or one that broadcasts, could mend a call whose sizes do not fit each other.
  return std::ranges::any_of(std::array{2, 4, 3, 6, 8, 5}, [&](int64_t size) {
    return !has_size(size) && tries-- > 0 && !on_eager(without_empty_dims(plain_, size), conditions_).refusal;
  });
}

std::string_view TwinCheck::find_right(LastTwin* last) {
  for (const TensorState& operand : before_.tensors) {
    if (operand.param != nullptr && operand.param->written && overlaps_any(operand, before_)) return kWritesOverlap;
  }
  if (breaks_declared_needs(op_, before_)) return "the op is tagged as needing contiguous operands";
  plain_ = plain_twin(before_);
  const bool is_known = last != nullptr && last->threads == conditions_.threads &&
                        std::ranges::equal(last->operands.tensors, plain_.tensors, hold_the_same);
  right_ = twin_ = is_known ? last->after : on_eager(plain_, twins_conditions());
  if (last != nullptr && !is_known) *last = {plain_, conditions_.threads, twin_};
  if (twin_.refusal && refuses_only_emptiness()) {
    // The twin was refused. If the user's reference or fake kernel takes the call, that refusal is a divergence.
    twins_role_ = CallRole::StandIn;
    if (const Snapshot other = on_eager(plain_, twins_conditions()); !other.refusal) right_ = twin_ = other;
  }
  if (!twin_.excuse.empty()) return twin_.excuse;
  if (twin_.refusal) return "the plain twin is refused, so the call is invalid";
  // Check that the twin stays in bounds before the real call, which might crash the process. A batch that crashes is
  // run again one by one, so it can leave out the costly part.
  if (is_checked_op(op_) && contract_.is_exact() && twin_.has_stray_write()) return {};
  if (reaches_outside(op_, twin_) || (!monitor_.is_in_batch() && reads_beyond_operands())) return kTwinIsUnsafe;
  for (size_t i = 0; i < before_.tensors.size(); ++i) {
    const TensorState& given = before_.tensors[i];
    const TensorState& left = twin_.operands()[i];
    if (given.param != nullptr && given.param->written && given.param->name == "self" && given.sizes != left.sizes)
      return "an in-place op resizes its operand, after which it reads undefined elements";
    // An op may write to more than its schema says.
    if (!std::ranges::equal(left.storage.bytes, plain_.tensors[i].storage.bytes) && overlaps_any(given, before_))
      return kWritesOverlap;
  }
  if (contract_.is_exact()) return {};
  right_ = on_eager(before_, conditions_);
  if (!right_.excuse.empty()) return right_.excuse;
  // An op that writes more than its schema says still has a layout to predict.
  const Contract of_eager{.aliasing = contract_.has_memory() ? Severity::Error : Severity::Ignored};
  const Perform again = [this](const Snapshot& operands, CallConditions own) { return on_eager(operands, own); };
  const bool agrees = !right_.refusal && compare_with(twin_, right_, of_eager, again).empty();
  return agrees || !excuse_.empty() ? excuse_ : "eager differs from its plain twin, which is eager's to answer for";
}

// Whether the twin's result depends on the memory behind its operands. Such a call is invalid, and works only by
// chance.
bool TwinCheck::reads_beyond_operands() {
  if (reads_beyond_ || is_checked_op(op_)) return reads_beyond_.value_or(false);
  const OutputValues first = values_of_outputs(op_, twin_);
  const auto changes_with = [&](uint8_t padding) {
    const Snapshot again = on_eager(padded(plain_, padding), twins_conditions());
    const auto are_close = [](const Values& a, const Values& b) { return !first_difference(a, b); };
    return again.refusal || reaches_outside(op_, again) ||
           !std::ranges::equal(values_of_outputs(op_, again), first, are_close);
  };
  const auto has_nan = [](const Values& each) { return std::ranges::any_of(each.elements, is_nan); };
  // NaN shows in any arithmetic, but not in a result that is NaN already.
  return reads_beyond_.emplace(changes_with(kNanBytes) ||
                               (std::ranges::any_of(first, has_nan) && changes_with(kNumberBytes)));
}

// The elements that change with the bytes in fresh memory and in `out`.
std::vector<ElementAt> TwinCheck::unwritten_in_twin() const {
  const OutputValues first = values_of_outputs(op_, twin_);
  CallConditions with_other_fill = twins_conditions();
  with_other_fill.fill = conditions_.fill;
  const OutputValues again = values_of_outputs(op_, on_eager(with_other_outs(plain_), with_other_fill));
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

OnPlainValues TwinCheck::check_on_plain_values(const Contract& contract, const Perform& again) const {
  if (!reads_floats(before_)) return OnPlainValues::IsInvalid;
  UncountedMonitor uncounted(monitor_);
  TwinCheck plain(call_, with_plain_values(before_), eager_, contract, conditions_.threads, uncounted, nullptr,
                  /*has_plain_values=*/true);
  if (!plain.excuse().empty()) return OnPlainValues::IsInvalid;
  const Divergences found = plain.judge(again(plain.before(), conditions_), again);
  return outcome_on_plain_values(plain.excuse().empty(), found);
}

Divergences TwinCheck::compare_outputs(const Snapshot& expected, const Snapshot& right, const Snapshot& seen,
                                       const Contract& contract, const Perform& again) const {
  const Outputs outputs = outputs_of(op_, right);
  std::optional<ValueTrial> differing = trial_for(right, seen, outputs);
  if (!differing) return {};
  ValueTrial& trial = *differing;
  trial.take_tolerances_of(op_);
  const bool may_leave = may_leave_unwritten(op_);
  std::vector<ElementAt> unwritten = may_leave ? unwritten_in_twin() : std::vector<ElementAt>{};
  for (const auto& [output, i] : unwritten) {
    if (i < trial.right.at(output).elements.size())
      trial.right[output].elements[i] = trial.seen[output].elements[i] = 0;
  }
  if (!unwritten.empty()) monitor_.excused(kUninitialisedValues);
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (right.tensors[outputs[i]].is_out())
      trial.seen[i].dtype = trial.right[i].dtype = computed_in(trial.right[i], before_);
    const std::optional<size_t> forward = twin_.are_gradients ? std::nullopt : std::optional(i);
    const std::string_view reason = first_difference(trial.seen[i], trial.right[i])
                                        ? why_values_are_free(call_, forward, before_, conditions_.threads)
                                        : "";
    trial.is_free.push_back(!reason.empty());
    if (!reason.empty()) monitor_.excused(reason);
    // Plain values would tell nothing about an output that is never promised.
    if (forward && !why_output_is_free(op_, i).empty()) trial.seen[i] = trial.right[i] = {};
  }
  const Perform twin = [this](const Snapshot& operands, CallConditions own) { return on_eager(operands, own); };
  trial.twin = vary({twin, plain_, twins_conditions(), twin_.are_gradients ? nullptr : &call_}, right, outputs);
  // A call that has written outside its memory is not made again.
  if (!seen.has_stray_write()) {
    trial.call = vary({again, before_, conditions_}, right, outputs);
    if (!has_plain_values_) trial.on_plain_values = [&] { return check_on_plain_values(contract, again); };
  }
  trial.most_elements = most_elements(before_);

  const ValueVerdict verdict = compare_values(trial);
  count_excuse(verdict, monitor_);
  if (!may_leave && !verdict.wrong.empty()) unwritten = unwritten_in_twin();
  Divergences divergences = wrong_values(expected, seen, outputs, trial, verdict);
  for (size_t i = 0; i < divergences.size(); ++i) {
    const ElementAt place = verdict.wrong[i];
    divergences[i].subject.is_unwritten = std::ranges::count(unwritten, place) > 0;
    if (divergences[i].subject.is_unwritten)
      divergences[i].detail = fmt::format("element {} of {} is left unwritten on contiguous operands", place.element,
                                          expected.tensors[outputs[place.output]].label);
  }
  return divergences;
}

Divergences TwinCheck::compare_with(const Snapshot& right, const Snapshot& seen, const Contract& contract,
                                    const Perform& again) {
  const Snapshot expected = expected_after(op_, before_, right, contract);
  Divergences found = compare(expected, seen, contract);
  if (leaves_values(found, contract))
    std::ranges::move(compare_outputs(expected, right, seen, contract, again), std::back_inserter(found));
  if (!found.empty() && reads_beyond_operands()) {
    excuse_ = kTwinIsUnsafe;
    found.clear();
  }
  sort_worst_first(found, contract);
  return found;
}

Divergences TwinCheck::judge(const Snapshot& seen, const Perform& again) {
  if (twin_.has_stray_write() && !seen.has_stray_write())
    return {{.kind = Kind::OutOfBounds,
             .detail = "memory beside a storage was written to, on contiguous operands",
             .aspect = Aspect::Cells,
             .site = -1}};
  excuse_ = seen.excuse;
  if (seen.refusal && excuse_.empty()) excuse_ = seen.refusal->declared;
  if (seen.refusal && excuse_.empty())
    excuse_ = contract_.is_exact() ? why_it_may_refuse(op_, before_) : unsupported_reason(*seen.refusal);
  return excuse_.empty() ? compare_with(right_, seen, contract_, again) : Divergences{};
}

bool TwinCheck::is_its_own_twin() const {
  const auto is_plain = [&](const TensorState& operand) {
    const TensorState& plain = plain_.tensors[&operand - before_.tensors.data()];
    const auto shares = [&](const TensorState& other) { return other.storage.name == operand.storage.name; };
    return static_cast<const Layout&>(operand) == plain && operand.storage.nbytes == plain.storage.nbytes &&
           std::ranges::count_if(before_.tensors, shares) == 1;
  };
  return contract_.is_exact() && std::ranges::all_of(before_.tensors, is_plain);
}

EagersResults TwinCheck::results_of(const Snapshot& on_eager, size_t position) const {
  EagersResults given{position, {}, results_to_adopt(on_eager)};
  const Outputs outputs = outputs_of(op_, right_);
  const std::vector<ElementAt> unwritten = may_leave_unwritten(op_) ? unwritten_in_twin() : std::vector<ElementAt>{};
  for (size_t i = 0; i < outputs.size(); ++i) {
    const TensorState& output = right_.tensors[outputs[i]];
    given.outputs.push_back({{output.sizes.begin(), output.sizes.end()}, output.dtype});
    const size_t result = schema_of(op_).returns_written ? i : outputs[i];
    if (result < given.results.size())
      given.results[result].has_free_values = std::ranges::count(unwritten, i, &ElementAt::output) > 0 ||
                                              !why_values_are_free(call_, i, before_, conditions_.threads).empty();
  }
  return given;
}

}  // namespace stridefuzz
