#include "harness/generate/draft.h"

#include <utility>

#include "harness/generate/calls.h"
#include "harness/generate/random_layouts.h"
#include "reference/model/dense_strides.h"

namespace stridefuzz {
namespace {

bool meets(const Tensor& tensor, const Wants& wants) {
  if (tensor.dim() < wants.min_rank || tensor.dim() > wants.max_rank) return false;
  if (wants.complex) return is_complex(tensor.dtype);
  return !wants.pairs || (category(tensor.dtype) == Category::Floating && tensor.sizes.back() == 2);
}

}  // namespace

void Draft::clear(int most_calls) {
  most_calls_ = most_calls;
  reuse_percent_ = 35;
  program_.calls.clear();
  program_.returned.clear();
  program_.returns_list = false;
  program_.threads = 1;
  reference_.rewind(0);
  tensors_.clear();
  storages_.clear();
  op_calls_ = 0;
}

std::optional<int32_t> Draft::add(Call call) {
  const auto position = static_cast<int32_t>(program_.calls.size());
  const Outcome& outcome = reference_.step(call);
  if (reference_.memory().bytes_in_use() > Budget::small().bytes && !call.op->is_declaration()) {
    reference_.run(program_);  // it may have grown a storage, which rewinding would not undo
    return std::nullopt;
  }
  if (outcome.status == Status::Skipped || (call.op->is_declaration() && outcome.status == Status::Refused)) {
    reference_.rewind(position);
    return std::nullopt;
  }
  auto& made = call.op->returns == Returns::Storage ? storages_ : tensors_;
  for (int32_t i = 0; i < outcome.result_count; ++i) {
    // A result that is None shows as an empty tensor of bytes, which later calls must not use.
    const Tensor& result = *reference_.find({position, i});
    if (call.op->has_rule() || result.dtype != DType::UInt8 || result.sizes != Ints{0}) made.push_back({position, i});
  }
  op_calls_ += call.op->is_declaration() ? 0 : 1;
  program_.calls.push_back(std::move(call));
  return position;
}

void Draft::undo() {
  op_calls_ -= program_.calls.back().op->is_declaration() ? 0 : 1;
  program_.calls.pop_back();
  reference_.rewind(program_.calls.size());
  for (auto* made : {&tensors_, &storages_}) {
    while (!made->empty() && std::cmp_equal(made->back().call, program_.calls.size())) made->pop_back();
  }
}

std::optional<int32_t> Draft::add_drawn(const Op& op, std::optional<Ref> subject) {
  if (is_full()) return std::nullopt;
  forced_subject_ = subject;
  random_.begin_call();
  Call call;
  draw_call(op, random_, *this, call);
  return add(std::move(call));
}

void Draft::truncate(size_t count) {
  if (program_.calls.size() == count) return;
  while (program_.calls.size() > count) undo();
  reference_.run(program_);  // a call may have changed the layout of its operand
}

std::optional<Operand> Draft::reused(const Ints& sizes, DType dtype) {
  const auto suits = [&](const Tensor& tensor) { return tensor.sizes == sizes && tensor.dtype == dtype; };
  if (const std::optional<Ref> ref = offered_; ref && suits(*reference_.find(*ref))) {
    offered_.reset();
    return Operand{*ref, *reference_.find(*ref)};
  }
  return random_.percent(reuse_percent_) ? existing(suits) : std::nullopt;
}

std::optional<int32_t> Draft::add_sample(Sample sample, Ref subject, const ResultsOf& results_of) {
  if (is_full()) return std::nullopt;
  Call call = sample.call;
  bool fits = true;  // a sample's storages may be larger than a program of many calls can afford
  for (size_t p = 0; p < call.args.size(); ++p) {
    for_each_ref(call.args[p], [&](Ref& ref) {
      SampleTensor& own = sample.tensors[ref.call];
      std::optional<Operand> bound;
      if (ref.call == 0) {
        bound = {subject, *reference_.find(subject)};
      } else if (!call.op->params[p].written && category(own.dtype) != Category::Integer) {
        bound = reused(own.sizes, own.dtype);
      }
      if (bound) {
        static_cast<Layout&>(own) = bound->tensor;
        ref = bound->ref;
        return;
      }
      const std::optional<int32_t> storage = add(storage_for(own));
      const std::optional<int32_t> input = storage ? add(input_call({*storage, 0}, own)) : std::nullopt;
      fits = fits && input;
      ref = {input.value_or(0), 0};
    });
  }
  if (fits) call.results = results_of(sample);
  return call.results.empty() ? std::nullopt : add(std::move(call));
}

Operand Draft::declare(Call call) {
  const Ref ref{add(std::move(call)).value(), 0};
  return {ref, *reference_.find(ref)};
}

Ref Draft::new_storage(DType dtype, int64_t cells) {
  Call call = storage_call(dtype, cells);
  // A few bytes that make no whole cell; with an empty tensor, storages of 1 byte.
  if (random_.percent(cells == 0 ? 30 : 3))
    call = storage_call(DType::UInt8, (cells * itemsize(dtype)) + (random_.flip() ? 1 : random_.pick(4)));
  call.args[StorageArg::kResizable] = !random_.percent(6);
  if (cells <= 12 && random_.percent(12)) {
    // Few distinct values, so that comparisons come out both ways.
    const auto held = std::get<DType>(call.args[StorageArg::kDType]);
    Scalars values(std::get<int64_t>(call.args[StorageArg::kCells]));
    const bool may_lack_a_sign = held <= DType::UInt8 || static_cast<int64_t>(held) >= kRuledDTypeCount;
    for (Scalar& value : values) value = Scalar::of_int(may_lack_a_sign ? random_.pick(2) : random_.between(-2, 2));
    call.args[StorageArg::kValues] = std::move(values);
  }
  return declare(std::move(call)).ref;
}

Operand Draft::input_over(Ref storage, const Layout& layout, DType dtype) {
  Call call = input_call(storage, layout);
  if (reference_.find(storage)->dtype != dtype) call.args[InputArg::kDType] = dtype;
  call.args[InputArg::kConj] = is_complex(dtype) && random_.percent(25);
  call.args[InputArg::kNeg] = category(dtype) >= Category::Floating && random_.percent(3);
  return declare(std::move(call));
}

Operand Draft::input_beside(Ref input, const Layout& layout) {
  return input_over(std::get<Ref>(program_.calls[input.call].args[InputArg::kStorage]), layout,
                    reference_.find(input)->dtype);
}

std::optional<Operand> Draft::input_sharing(const Operand& other, Layout layout, DType dtype) {
  layout.storage_offset = 0;
  const int64_t spare = (other.tensor.storage->nbytes / itemsize(dtype)) - cells_needed(layout);
  const auto declared = std::find_if(storages_.begin(), storages_.end(), [&](Ref storage) {
    return reference_.find(storage)->storage == other.tensor.storage;
  });
  if (spare < 0 || declared == storages_.end()) return std::nullopt;
  layout.storage_offset = random_.between(0, spare);
  return input_over(*declared, layout, dtype);
}

Operand Draft::new_input(const Ints& sizes, DType dtype, const Wants& wants) {
  const int64_t numel = exact_product(sizes);
  if (plain_ && random_.percent(80) && numel != kOverflow && numel <= Budget::small().elements &&
      !has_overflowed(contiguous_layout(sizes))) {
    const Layout packed = contiguous_layout(sizes);
    const Ref storage = declare(storage_call(dtype, cells_needed(packed))).ref;
    return declare(input_call(storage, packed));
  }
  Layout layout = random_layout(random_, sizes);
  if (wants.pairs && sizes.back() == 2 && random_.percent(85)) {
    for (int64_t d = 0; d < layout.dim(); ++d) layout.strides[d] *= layout.sizes[d] > 1 ? 2 : 1;
    layout.strides.back() = 1;
    layout.storage_offset *= 2;
  }
  if (random_.percent(12)) {
    const auto other = existing([](const Tensor&) { return true; });
    if (auto shared = other ? input_sharing(*other, layout, dtype) : std::nullopt) return *shared;
  }
  const int64_t spare = random_.percent(40) ? random_.between(1, 6) : 0;
  return input_over(new_storage(dtype, cells_needed(layout) + spare), layout, dtype);
}

std::optional<Operand> Draft::image() {
  if (!prefers_images_ || !random_.percent(85)) return std::nullopt;
  const auto is_image = [](const Tensor& tensor) { return tensor.dim() == 4 && std::ranges::min(tensor.sizes) > 1; };
  if (std::optional<Operand> found = existing(is_image)) return found;
  Ints sizes;
  while (sizes.size() < 4) sizes.push_back(random_.between(2, 4));
  return new_input(sizes, DType::Float32);
}

Operand Draft::subject(const Wants& wants) {
  if (const auto forced = std::exchange(forced_subject_, std::nullopt)) {
    const Tensor* tensor = reference_.find(*forced);
    if (tensor != nullptr && !has_overflowed(*tensor)) return {*forced, *tensor};
  }
  const bool takes_image = wants.max_rank >= 4 && !wants.complex && !wants.pairs;
  if (const std::optional<Operand> found = takes_image ? image() : std::nullopt) return *found;
  const Wants wanted = random_.percent(4) ? Wants{} : wants;
  if (random_.percent(60)) {
    // Ops keep a tensor empty, so without this a program would drift toward empty ones.
    const bool allow_empty = random_.percent(35);
    if (auto found = existing([&](const Tensor& t) { return meets(t, wanted) && (allow_empty || !t.is_empty()); }))
      return *found;
  }
  Ints sizes = random_sizes(random_, wanted.min_rank, wanted.max_rank);
  DType chosen = plain_ || random_.percent(55) ? DType::Float32 : static_cast<DType>(random_.pick(kRuledDTypeCount));
  if (wanted.complex) chosen = random_.flip() ? DType::Complex64 : DType::Complex128;
  if (wanted.pairs) {
    chosen = random_.flip() ? DType::Float32 : DType::Float64;
    sizes.back() = 2;
  }
  return new_input(sizes, chosen, wanted);
}

Operand Draft::partner(const Ints& sizes, DType dtype, const Operand* beside, bool exact_dtype) {
  if (!exact_dtype && !plain_ && random_.percent(beside != nullptr ? 14 : 45))
    dtype = static_cast<DType>(random_.pick(kRuledDTypeCount));
  if (auto found = reused(sizes, dtype)) return *found;
  if (beside != nullptr && random_.percent(20)) {
    if (auto shared = input_sharing(*beside, random_layout(random_, sizes), dtype)) return *shared;
  }
  return new_input(sizes, dtype);
}

Operand Draft::integers(const Ints& sizes, const Ints& values) {
  auto [storage, input] = integer_input({static_cast<int32_t>(program_.calls.size()), 0}, sizes, values);
  declare(std::move(storage));
  return declare(std::move(input));
}

Ints Draft::sizes(int64_t min_rank, bool /*of_subject*/) { return random_sizes(random_, min_rank, kMaxRank); }

DType Draft::dtype(DType usual) {
  return random_.percent(20) ? usual : static_cast<DType>(random_.pick(kRuledDTypeCount));
}

Scalar Draft::value(DType of) {
  if (random_.percent(2)) return Scalar::of_int(random_.one_of<int64_t>({300, -300, 70000, int64_t{1} << 40}));
  const auto small = [&] { return random_.between(of == DType::UInt8 ? 0 : -3, 9); };
  const auto half = [&] { return static_cast<double>(small()) / 2; };
  switch (random_.percent(88) ? std::min(category(of), static_cast<Category>(1 + random_.pick(3)))
                              : static_cast<Category>(random_.pick(4))) {
    case Category::Bool: return Scalar::of_bool(random_.flip());
    case Category::Integer: return Scalar::of_int(small());
    case Category::Floating: return Scalar::of_float(half());
    default: return {Category::Complex, 0, half(), half()};
  }
}

}  // namespace stridefuzz
