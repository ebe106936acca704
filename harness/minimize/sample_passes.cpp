// The passes for one call of an op that has no rule. Its operands keep their values when their layouts change, since
// values such as indices decide whether the call is valid.
#include "harness/generate/sample.h"
#include "harness/generate/within_contract.h"
#include "harness/minimize/passes.h"
#include "harness/program/op_table.h"
#include "harness/trace/exceptions.h"
#include "reference/model/dense_strides.h"

namespace stridefuzz {
namespace {

using OfferSample = std::function<void(const Sample&)>;

// From the plainest.
std::vector<Layout> plainer_layouts(const Layout& layout) {
  Layout gapped = contiguous_layout(layout.sizes);
  for (int64_t& stride : gapped.strides) stride *= 2;
  Layout reversed{layout.sizes, packed_strides(layout.sizes, first_integers(layout.dim()))};
  Layout shifted = contiguous_layout(layout.sizes);
  shifted.storage_offset = std::min<int64_t>(layout.storage_offset, 1);
  Layout settled = layout;
  for (int64_t d = 0; d < layout.dim(); ++d) {
    if (layout.sizes[d] <= 1) settled.strides[d] = shifted.strides[d];
  }
  return {contiguous_layout(layout.sizes),
          shifted,
          {layout.sizes, layout.strides},
          settled,
          preserved_layout(layout),
          std::move(reversed),
          std::move(gapped)};
}

void offer_plainer_tensors(const Sample& sample, const OfferSample& offer) {
  for (size_t i = 0; i < sample.tensors.size(); ++i) {
    const SampleTensor& own = sample.tensors[i];
    Sample variant = sample;
    SampleTensor& tensor = variant.tensors[i];
    for (const Layout& layout : plainer_layouts(own)) {
      static_cast<Layout&>(tensor) = layout;
      for (const int64_t spare : {int64_t{0}, std::min<int64_t>(own.spare_cells, 2)}) {
        tensor.spare_cells = spare;
        offer(variant);
      }
    }
    tensor = own;
    tensor.values.clear();
    if (category(own.dtype) != Category::Integer) offer(variant);
    if (is_checked_op(*sample.call.op)) continue;
    for (const DType dtype : {DType::Float32, DType::Int64}) offer(with_dtype(sample, own.dtype, dtype));
  }
}

void offer_smaller_shapes(const Sample& sample, const OfferSample& offer) {
  const Op& op = *sample.call.op;
  for (const int64_t size : sizes_of(sample)) {
    for (const int64_t to : {int64_t{2}, int64_t{3}, size / 2, size - 1}) {
      if (to < 2 || (to >= size && size >= 2) || !is_free_size(op, size)) continue;
      offer(with_size(sample, size, to, is_checked_op(op) && size >= kLeastSizeInArguments));
      if (size >= 2 && !is_checked_op(op)) offer(with_size(sample, size, to, true));
    }
  }
  if (is_checked_op(op)) return;
  int64_t rank = 0;
  for (const SampleTensor& tensor : sample.tensors) rank = std::max(rank, tensor.dim());
  for (int64_t d = 0; d < rank; ++d) {
    Sample fewer = sample;
    Sample shorter = sample;
    for (size_t i = 0; i < sample.tensors.size(); ++i) {
      if (sample.tensors[i].dim() != rank) continue;
      fewer.tensors[i].erase_dim(d);
      shorter.tensors[i].sizes[d] = std::min<int64_t>(sample.tensors[i].sizes[d], 2);
    }
    offer(fewer);
    offer(shorter);
  }
}

void offer_plainer_arguments(const Sample& sample, const OfferSample& offer) {
  Sample variant = sample;
  variant.threads = 1;
  offer(variant);
  if (is_checked_op(*sample.call.op)) return;
  for (size_t p = 0; p < sample.call.args.size(); ++p) {
    const Param& param = sample.call.op->params[p];
    variant = sample;
    variant.call.args[p] = param.fallback.value_or(param.nullable ? None{} : sample.call.args[p]);
    offer(variant);
  }
  // Lists of tensors, and of the scalars that go with them, mostly have one length.
  for (size_t item = 0; item < 4; ++item) {
    variant = sample;
    for (size_t p = 0; p < sample.call.args.size(); ++p) {
      Arg& arg = variant.call.args[p];
      if (auto* list = std::get_if<Refs>(&arg); list != nullptr && list->size() > std::max<size_t>(item, 1))
        list->erase_at(item);
      auto* numbers = sample.call.op->params[p].role == Role::Values ? std::get_if<Scalars>(&arg) : nullptr;
      if (numbers != nullptr && numbers->size() > std::max<size_t>(item, 1)) numbers->pop_back();
    }
    offer(variant);
  }
}

}  // namespace

void offer_sample_variants(const Program& program, Budget budget, const Offer& offer) {
  const std::optional<Sample> sample = sample_of(program, budget);
  bool has_enough = !sample;
  const OfferSample as_program = [&](const Sample& variant) {
    const bool fits = std::ranges::all_of(variant.tensors, [&](const SampleTensor& tensor) {
      return !has_overflowed(tensor) && cells_needed(tensor) >= 0 && cells_needed(tensor) <= budget.bytes / 8;
    });
    has_enough = has_enough || (fits && offer(program_of(variant)));
  };
  for (const auto pass : {offer_plainer_tensors, offer_smaller_shapes, offer_plainer_arguments}) {
    if (sample && !has_enough) pass(*sample, as_program);
    // This op does not check its arguments. With arguments that no longer fit each other it would still fail, but for
    // another reason.
    if (!why_only_sampled(*program.calls.back().op).empty()) break;
  }
}

}  // namespace stridefuzz
