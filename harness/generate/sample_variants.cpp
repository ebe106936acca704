#include "harness/generate/sample_variants.h"

#include <cmath>

#include "harness/generate/random_layouts.h"
#include "harness/generate/schema_drawing.h"
#include "harness/program/op_table.h"
#include "reference/model/dense_strides.h"

namespace stridefuzz {
namespace {

constexpr int64_t kThreadingGrain = 32768;  // of ATen's loops

Layout layout_for(const Ints& sizes, bool may_overlap, uint64_t seed) {
  Random random(seed);
  const int64_t elements = std::max(kSampleBudget.elements, contiguous_layout(sizes).numel());
  for (int tries = 0; tries < 8; ++tries) {
    Layout layout = random_layout(random, sizes, 8 * elements);
    // Strides that overflow are for the ops that have a rule, which says when they may be refused.
    for (int64_t& stride : layout.strides) stride = stride > elements ? 1 : stride;
    if (may_overlap || layout.is_empty() || !may_overlap_itself(layout)) return layout;
  }
  return contiguous_layout(sizes);
}

}  // namespace

void make_contiguous(SampleTensor& tensor, const Ints& sizes) {
  static_cast<Layout&>(tensor) = contiguous_layout(sizes);
}

void lay_out(Sample& sample, bool keeps_integers, uint64_t seed) {
  Random random(seed);
  enum Way : uint8_t { None, One, Each, Alike };
  const int64_t way = random.weighted({4, 46, 32, 18});
  const SampleTensor* chosen =
      sample.tensors.empty() ? nullptr : &sample.tensors[random.pick(std::ssize(sample.tensors))];
  const uint64_t shared_seed = random.next();
  sample.for_each_tensor([&](const Param& param, SampleTensor& tensor) {
    Ints sizes = tensor.sizes;
    if (param.is_out() && !is_checked_op(*sample.call.op) && random.percent(10))
      sizes = random.percent(60) ? Ints{0} : random_sizes(random, 0, 4);
    make_contiguous(tensor, sizes);
    for (int64_t& stride : tensor.strides) stride *= seed == kSeedOfGaps ? 2 : 1;
    if (seed == kSeedOfGaps || way == None || (way == One && &tensor != chosen)) return;
    // An overlap changes the values.
    const bool may_overlap = !param.written && (!keeps_integers || category(tensor.dtype) != Category::Integer);
    static_cast<Layout&>(tensor) = layout_for(sizes, may_overlap, way == Alike ? shared_seed : random.next());
    if (way == One && is_contiguous(tensor))
      static_cast<Layout&>(tensor) = layout_for(sizes, may_overlap, random.next());
    tensor.spare_cells = random.percent(35) ? random.between(1, 6) : 0;
  });
  sample.threads = random.percent(sample.most_elements() >= kThreadingGrain / 2 ? 60 : 2)
                       ? static_cast<int>(random.between(2, 4))
                       : 1;
}

Sample shrunk(Sample sample, Random& random, bool spares_some) {
  const int64_t most = random.percent(70) ? kUsualElements / 2 : 8 * kUsualElements;
  Ints spared;
  for (const int64_t size : spares_some ? sizes_of(sample) : Ints{}) {
    if (size <= 2 || random.flip()) spared.push_back(size);
  }
  for (int64_t round = 0; round < 16 && sample.most_elements() > most; ++round) {
    Ints sizes;
    std::ranges::copy_if(sizes_of(sample), std::back_inserter(sizes),
                         [&](int64_t size) { return !spared.contains(size); });
    if (sizes.empty() || sizes[0] <= 2) break;
    int64_t to = random.between(2, std::min<int64_t>(sizes[0] - 1, 9));
    if (sizes.contains(to)) to = random.between(2, std::min<int64_t>(sizes[0] - 1, 9));
    sample = with_size(std::move(sample), sizes[0], to, sizes[0] > 3);
  }
  return sample;
}

Sample varied_once(Sample sample, std::span<const Sample> valid, Random& random) {
  const Ints sizes = sizes_of(sample);
  const auto param = static_cast<size_t>(random.pick(std::ssize(sample.call.args)));
  Arg& arg = sample.call.args[param];
  const int64_t way = sample.tensors.empty() ? 2 : random.weighted({35, 20, 20, 10, 15});
  if (way == 0 && !sizes.empty()) {
    // Around the widths of vectors, and twice those, since loops are unrolled.
    const int64_t to = random.percent(35)   ? (int64_t{8} << random.pick(4)) + random.between(-1, 1)
                       : random.percent(15) ? random.between(6, 14)
                                            : random.one_of({0, 1, 1, 2, 3, 4, 5});
    return with_size(std::move(sample), sizes[random.pick(length_of(sizes))], to, random.percent(70));
  }
  if (way == 1) {
    const DType from = sample.tensors[random.flip() ? 0 : random.pick(std::ssize(sample.tensors))].dtype;
    const DType floating = random.one_of({DType::Float32, DType::Float64, DType::Float16, DType::BFloat16});
    // Few ops take the dtypes that no rule models.
    const auto any = static_cast<DType>(random.pick(random.percent(25) ? kDTypeCount : kRuledDTypeCount));
    return with_dtype(std::move(sample), from, random.flip() ? floating : any);
  }
  if (way == 3 && type_of(arg) > ArgType::Refs) {
    const Arg& other = valid[random.pick(std::ssize(valid))].call.args[param];
    arg = type_of(arg) == ArgType::Int && random.flip() ? Arg(exact_add(std::get<int64_t>(arg), random.flip() ? 1 : -1))
                                                        : other;
  } else if (way == 4) {
    // Most ops take a batch of what they take.
    const int64_t rank = sample.tensors.front().dim();
    const int64_t batch = random.percent(25) ? -1 : random.between(1, 3);
    for (SampleTensor& tensor : sample.tensors) {
      Ints own = tensor.sizes;
      if (tensor.dim() == rank && rank < 5 && batch > 0) own.insert_at(0, batch);
      if (tensor.dim() == rank && rank > 0 && batch < 0) own.erase_at(0);
      make_contiguous(tensor, own);
    }
  } else {
    redraw_argument(sample, param, random);
  }
  return sample;
}

Sample enlarged(Sample sample, Random& random) {
  const Ints sizes = sizes_of(sample);
  if (sizes.empty()) return sample;
  const int64_t from = sizes[random.pick(length_of(sizes))];
  const int64_t goal =
      random.percent(20) ? kThreadingGrain - 1 : kThreadingGrain + random.between(1, kThreadingGrain / 4);
  int64_t to = kInt64Max;
  for (const SampleTensor& tensor : sample.tensors) {
    const auto times = static_cast<double>(std::count(tensor.sizes.begin(), tensor.sizes.end(), from));
    if (times == 0 || tensor.is_empty()) continue;
    const double factor = std::pow(static_cast<double>(goal) / static_cast<double>(tensor.numel()), 1 / times);
    to = std::min(to, static_cast<int64_t>(std::ceil(factor * static_cast<double>(from))));
  }
  return to == kInt64Max ? sample : with_size(std::move(sample), from, to, from > 3);
}

}  // namespace stridefuzz
