#include "harness/generate/chains.h"

#include "harness/generate/op_classes.h"
#include "harness/generate/reshaping.h"
#include "harness/program/op_table.h"
#include "reference/model/overlap.h"

namespace stridefuzz {
namespace {

constexpr int64_t kMostDims = 5;

}  // namespace

ChainBuilder::ChainBuilder(Random& random, Draft& draft, const OpPool& pool, SamplePool* samples, Probes probes)
    : random_(random), draft_(draft), samples_(samples), probes_(std::move(probes)) {
  enum : uint8_t { View, Write, WriteBack, OfTheUser, Computing };
  steps_ = {{.weight = 22}, {.weight = 8}, {.weight = 14, .writes_back = true}, {.weight = 30}};
  steps_.resize(Computing + kComputationCount, {.weight = 6});
  steps_[Write].kind = steps_[WriteBack].kind = kWrite;
  for (size_t i = 0; i < static_cast<size_t>(Computation::Other); ++i) steps_[Computing + i].kind = i;
  steps_[Computing + static_cast<size_t>(Computation::Pointwise)].weight = 14;
  steps_[Computing + static_cast<size_t>(Computation::Other)].weight = 10;
  for (const Op* op : pool) {
    const OpClass own = class_of(*op);
    if (op->family == Family::View || own == OpClass::Relayout) steps_[View].ruled.push_back(op);
    if (own == OpClass::Copy && op->params[0].is_tensor())
      steps_[Computing + static_cast<size_t>(op->family == Family::ViewCopy || op->family == Family::Scatter
                                                 ? Computation::Other
                                                 : computation_of(*op))]
          .ruled.push_back(op);
    if (own != OpClass::Write || op->written_param() != size_t{0}) continue;
    steps_[Write].ruled.push_back(op);
    if (op->find(Role::Source) || op->find(Role::Broadcast)) steps_[WriteBack].ruled.push_back(op);
  }
  if (samples == nullptr) return;
  steps_[Write].sampled = steps_[WriteBack].sampled = samples->sorts().writing;
  steps_[OfTheUser].sampled = samples->sorts().of_the_user;
  for (size_t i = 0; i < kComputationCount; ++i) steps_[Computing + i].sampled = samples->sorts().computing[i];
}

// Sizes are often equal, so that a permuted tensor fits where the tensor itself does.
Ints ChainBuilder::first_sizes() {
  Ints sizes;
  for (int64_t rank = 1 + random_.weighted({10, 35, 23, 32}); rank > 0; --rank)
    sizes.push_back(!sizes.empty() && random_.percent(35) ? sizes.back() : 1 + random_.weighted({6, 26, 30, 26, 12}));
  if (!random_.percent(25)) return sizes;
  // A tiled loop then has a partial tile in two dims at once.
  for (int64_t& size : sizes) size = std::min<int64_t>(size, 2);
  for (const int64_t dim : random_.distinct(std::min<int64_t>(length_of(sizes), 2), length_of(sizes)))
    sizes[dim] = vector_size(random_);
  return exact_product(sizes) <= Budget::small().elements / 2 ? sizes : first_sizes();
}

void ChainBuilder::declare_first_inputs() {
  const DType dtype = random_.percent(85) ? DType::Float32 : random_.one_of({DType::Float64, DType::BFloat16});
  draft_.prefer_plain_inputs(random_.percent(30));
  const std::optional<Operand> image = draft_.image();
  const Operand first = image ? *image : draft_.new_input(first_sizes(), dtype);
  if (steps_.front().ruled.empty() || !random_.percent(15)) return;
  // A caller may pass a tensor and a view of it.
  const size_t start = draft_.program().calls.size();
  const std::optional<int32_t> position = take(steps_.front(), first, /*with_samples=*/false, /*is_retry=*/false);
  const Tensor* view = position ? draft_.reference().find({*position, 0}) : nullptr;
  const bool is_usable = view != nullptr && view->storage == first.tensor.storage &&
                         view->dtype == first.tensor.dtype && !has_overflowed(*view) && view->fits_storage();
  const Layout layout = is_usable ? view->layout() : first.tensor.layout();
  draft_.truncate(start);
  draft_.input_beside(first.ref, layout);
}

// Mostly the last tensor. An earlier one is then read a second time.
std::optional<Operand> ChainBuilder::any_subject() {
  const bool is_choosy = random_.percent(90);
  const auto suits = [&](const Tensor& tensor) {
    return !is_choosy || (tensor.numel() > 1 && category(tensor.dtype) == Category::Floating);
  };
  const std::optional<Ref> last = random_.flip() ? draft_.last_tensor() : std::nullopt;
  if (const Tensor* tensor = last ? draft_.reference().find(*last) : nullptr;
      tensor != nullptr && !has_overflowed(*tensor) && suits(*tensor))
    return Operand{*last, *tensor};
  return draft_.existing(suits);
}

// Null if the pool has no op for any.
const ChainBuilder::Step* ChainBuilder::any_step(bool with_samples, bool has_a_kind) {
  const Step* chosen = nullptr;
  int64_t total = 0;
  for (const Step& step : steps_) {
    if ((step.ruled.empty() && (!with_samples || step.sampled.empty())) || (has_a_kind && !step.kind)) continue;
    total += step.weight;
    if (random_.pick(total) < step.weight) chosen = &step;
  }
  return chosen;
}

// By kind, after the two calls that led to the subject. Views do not count, since compilers see through them.
std::span<int> ChainBuilder::times_made_after(Ref subject) {
  SmallVector<size_t, 2> kinds;
  for (int32_t at = subject.call; kinds.size() < 2;) {
    const Call& call = draft_.program().calls[at];
    const bool is_input = call.op->is_declaration();
    if (is_input || class_of(*call.op) != OpClass::View)
      kinds.push_back(!is_input && call.op->written_param() ? kWrite : static_cast<size_t>(computation_of(*call.op)));
    int32_t latest = 0;
    for_each_operand(call, [&](Ref ref) {
      if (!draft_.program().calls[ref.call].op->is_declaration()) latest = std::max(latest, ref.call);
    });
    at = latest;
  }
  return times_made_[kinds[1]][kinds[0]];
}

// A fusion goes wrong for a run of kinds, so the runs that have been made least are preferred.
const ChainBuilder::Step* ChainBuilder::next_step(std::span<const int> times_made, bool with_samples) {
  constexpr int kDraws = 6;
  const Step* best = any_step(with_samples, /*has_a_kind=*/false);
  for (int i = random_.percent(75) ? 1 : kDraws; i < kDraws && best != nullptr && best->kind; ++i) {
    const Step* other = any_step(with_samples, /*has_a_kind=*/true);
    if (times_made[other->kind.value()] < times_made[best->kind.value()]) best = other;
  }
  return best;
}

// The source was mostly computed from what it now overwrites.
std::optional<Operand> ChainBuilder::target_for(const Operand& source) {
  draft_.offer_as_partner(source.ref);
  return draft_.existing([&](const Tensor& tensor) {
    return tensor.sizes == source.tensor.sizes && tensor.dtype == source.tensor.dtype &&
           tensor.storage != source.tensor.storage && random_.flip();
  });
}

// Products, convolutions and pooling each take only some ranks, so models reshape in front of them.
std::optional<Operand> ChainBuilder::in_another_rank(const Operand& subject) {
  static const Op& reshape = op_named("reshape");
  Ints sizes = subject.tensor.sizes;
  const int64_t rank = random_.between(2, 4);
  if (sizes.empty() || length_of(sizes) == rank || std::ranges::count(steps_.front().ruled, &reshape) == 0)
    return subject;
  while (length_of(sizes) < rank) sizes.insert_at(0, 1);
  for (; length_of(sizes) > rank; sizes.erase_at(0)) sizes[1] *= sizes[0];
  const std::optional<int32_t> position = draft_.add(make_call(reshape, {subject.ref, sizes}));
  const Tensor* reshaped = position ? draft_.reference().find({*position, 0}) : nullptr;
  return reshaped != nullptr ? std::optional(Operand{{*position, 0}, *reshaped}) : std::nullopt;
}

std::optional<int32_t> ChainBuilder::take(const Step& step, std::optional<Operand> operand, bool with_samples,
                                          bool is_retry) {
  const bool by_sample = with_samples && !step.sampled.empty() && (step.ruled.empty() || random_.percent(60));
  const OpPool& ops = by_sample ? step.sampled : step.ruled;
  const Op& op = *ops[random_.pick(std::ssize(ops))];
  if (operand && step.writes_back) operand = target_for(*operand);
  if (operand && by_sample && is_retry && !op.written_param()) operand = in_another_rank(*operand);
  if (!operand) return std::nullopt;
  if (!by_sample)
    return samples_ == nullptr || samples_->tends_to_run(op, random_) ? draft_.add_drawn(op, operand->ref)
                                                                      : std::nullopt;
  const std::optional<Sample> sample = samples_->call_on(operand->tensor, op, random_);
  return sample ? draft_.add_sample(*sample, operand->ref, probes_.results_of) : std::nullopt;
}

// The result of a write depends on the order of its elements if it overlaps itself or another operand.
bool ChainBuilder::keeps_values_defined(const Call& call) const {
  if (std::ranges::any_of(call.results, &Adopted::has_free_values)) return false;
  const std::optional<size_t> written = call.op->written_param();
  if (!written || type_of(call.args[*written]) != ArgType::Ref || class_of(*call.op) == OpClass::Relayout) return true;
  const Tensor& target = *draft_.reference().find(std::get<Ref>(call.args[*written]));
  bool overlaps = overlaps_itself(target);
  for_each_operand(call, [&](Ref ref) {
    const Tensor& other = *draft_.reference().find(ref);
    overlaps = overlaps || (other.storage == target.storage && other.layout() != target.layout());
  });
  return !overlaps;
}

// A chain that has run into an empty tensor, or into integers, stays there and tells little.
bool ChainBuilder::is_worth_keeping(int32_t position, const Operand& subject) {
  const Call& call = draft_.program().calls[position];
  const Outcome& outcome = draft_.reference().outcome(position);
  if (outcome.status != Status::Done || outcome.overflowed || outcome.resized || !keeps_values_defined(call))
    return false;
  for (int32_t i = 0; i < outcome.result_count; ++i) {
    const Tensor& result = *draft_.reference().find({position, i});
    if (has_overflowed(result) || result.numel() > Budget::small().elements || result.dim() > kMostDims) return false;
    if (i == 0 && result.is_empty() && !random_.percent(4)) return false;
    if (!call.op->has_rule() || result.dtype == subject.tensor.dtype) continue;
    // The bits of a float that a kernel has rounded are not promised.
    if (call.op->family == Family::View || call.op->family == Family::ViewCopy || !random_.percent(20)) return false;
  }
  return probes_.is_run_whole(draft_.program());
}

// The default values count up to hundreds, where most functions of a model are flat or infinite.
void ChainBuilder::shrink_values() {
  for (Call& call : draft_.program().calls) {
    if (call.op != &storage_op() || type_of(call.args[StorageArg::kValues]) != ArgType::None) continue;
    if (category(std::get<DType>(call.args[StorageArg::kDType])) != Category::Floating) continue;
    const int64_t first = random_.pick(127);
    Scalars values;
    for (int64_t cell = 0; cell < std::get<int64_t>(call.args[StorageArg::kCells]); ++cell)
      values.push_back(Scalar::of_float(static_cast<double>(((first + (cell * 47)) % 127) - 48) / 32));
    if (itemsize(std::get<DType>(call.args[StorageArg::kDType])) > 1) call.args[StorageArg::kValues] = values;
  }
}

void ChainBuilder::extend(bool with_samples) {
  constexpr int kMostSteps = 30;
  constexpr int kTries = 8;
  if (!draft_.last_tensor()) declare_first_inputs();
  draft_.prefer_plain_inputs(random_.percent(75));
  draft_.prefer_own_tensors();
  for (int steps = 0; steps < kMostSteps && !draft_.is_full(); ++steps) {
    const std::optional<Operand> subject = any_subject();
    if (!subject) continue;
    const std::span<int> times_made = times_made_after(subject->ref);
    const Step* step = next_step(times_made, with_samples);
    if (step == nullptr) return;
    if (step->kind) ++times_made[*step->kind];
    // A step is tried several times, or the kinds of op that are hard to call would be rare.
    const size_t start = draft_.program().calls.size();
    for (int tries = 0; tries < kTries && draft_.program().calls.size() == start; ++tries) {
      const std::optional<int32_t> added = take(*step, subject, with_samples, /*is_retry=*/tries >= kTries / 4);
      if (!added || !is_worth_keeping(*added, *subject)) draft_.truncate(start);
      draft_.offer_as_partner(std::nullopt);
    }
  }
  if (has_unruled_op(draft_.program())) shrink_values();
}

}  // namespace stridefuzz
