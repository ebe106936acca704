#include "harness/generate/chains.h"

#include "harness/generate/op_classes.h"
#include "harness/generate/reshaping.h"
#include "reference/model/overlap.h"

namespace stridefuzz {
namespace {

constexpr int64_t kMostDims = 5;

}  // namespace

ChainBuilder::ChainBuilder(Random& random, Draft& draft, const OpPool& pool, SamplePool* samples, Probes probes)
    : random_(random), draft_(draft), samples_(samples), probes_(std::move(probes)) {
  for (const Op* op : pool) {
    const OpClass own = class_of(*op);
    if (op->family == Family::View || own == OpClass::Relayout) ruled_[View].push_back(op);
    if (own == OpClass::Copy && op->params[0].is_tensor()) ruled_[Copy].push_back(op);
    if (own != OpClass::Write || op->written_param() != size_t{0}) continue;
    ruled_[Write].push_back(op);
    if (op->find(Role::Source) || op->find(Role::Broadcast)) ruled_[WriteBack].push_back(op);
  }
}

// Sizes are often equal, so that a permuted tensor fits where the tensor itself does.
Ints ChainBuilder::first_sizes() {
  Ints sizes;
  for (int64_t rank = 1 + random_.weighted({10, 35, 23, weight_of_four_dims_}); rank > 0; --rank)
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
  const Operand first = draft_.new_input(first_sizes(), dtype);
  if (ruled_[View].empty() || !random_.percent(15)) return;
  // A caller may pass a tensor and a view of it.
  const size_t start = draft_.program().calls.size();
  const std::optional<int32_t> position = add_ruled(View, first.ref);
  const Tensor* view = position ? draft_.reference().find({*position, 0}) : nullptr;
  const bool is_usable = view != nullptr && view->storage == first.tensor.storage && view->dtype == dtype &&
                         !has_overflowed(*view) && view->fits_storage();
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
  return draft_.existing(suits);
}

std::optional<int32_t> ChainBuilder::add_ruled(Step step, Ref subject) {
  const OpPool& ops = ruled_[step];
  if (ops.empty()) return std::nullopt;
  const Op& op = *ops[random_.pick(std::ssize(ops))];
  return samples_ == nullptr || samples_->tends_to_run(op, random_) ? draft_.add_drawn(op, subject) : std::nullopt;
}

std::optional<int32_t> ChainBuilder::add_sampled(const Operand& subject, bool must_write) {
  const std::optional<Sample> sample = samples_->call_on(subject.tensor, must_write, random_);
  return sample ? draft_.add_sample(*sample, subject.ref, probes_.results_of) : std::nullopt;
}

std::optional<int32_t> ChainBuilder::take(Step step, const Operand& subject, bool with_samples) {
  if (step == Sampled) return add_sampled(subject, /*must_write=*/false);
  std::optional<Operand> operand = subject;
  if (step == WriteBack) {
    // Its source was mostly computed from what it now overwrites.
    operand = draft_.existing([&](const Tensor& tensor) {
      return tensor.sizes == subject.tensor.sizes && tensor.dtype == subject.tensor.dtype &&
             tensor.storage != subject.tensor.storage && random_.flip();
    });
    if (!operand) return std::nullopt;
    draft_.offer_as_partner(subject.ref);
  }
  const bool by_sample = with_samples && (step == Write || step == WriteBack) && random_.percent(35);
  return by_sample ? add_sampled(*operand, /*must_write=*/true) : add_ruled(step, operand->ref);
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
  constexpr int kTries = 60;
  if (!draft_.last_tensor()) declare_first_inputs();
  draft_.prefer_plain_inputs(random_.percent(75));
  draft_.prefer_own_tensors();
  for (int tries = 0; tries < kTries && !draft_.is_full(); ++tries) {
    const std::optional<Operand> subject = any_subject();
    if (!subject) continue;
    // A try at a sample fails far more often than one by a rule.
    const auto step =
        static_cast<Step>(with_samples ? random_.weighted({15, 8, 8, 12, 57}) : random_.weighted({30, 18, 27, 25}));
    const size_t start = draft_.program().calls.size();
    const std::optional<int32_t> added = take(step, *subject, with_samples);
    if (!added || !is_worth_keeping(*added, *subject)) draft_.truncate(start);
    draft_.offer_as_partner(std::nullopt);
  }
  if (has_unruled_op(draft_.program())) shrink_values();
}

}  // namespace stridefuzz
