#include "harness/trace/sum_order.h"

#include <numeric>

#include "harness/program/op_table.h"
#include "harness/trace/operands.h"
#include "reference/model/dense_strides.h"

namespace stridefuzz {
namespace {

std::vector<TensorState*> operands_named(Snapshot& operands, std::string_view one, std::string_view other) {
  std::vector<TensorState*> found;
  for (TensorState& each : operands.tensors) {
    if (each.param != nullptr && (each.param->name == one || each.param->name == other)) found.push_back(&each);
  }
  return found;
}

// It stands for the list of its true elements, which indexes as many dims as the mask has.
bool is_mask(const TensorState* index) { return index->dtype == DType::Bool || index->dtype == DType::UInt8; }

// In self[indices], the dims of the indices stand in place of those that they index, or first if those are apart.
int64_t dims_after_indices(const Refs& list, std::span<TensorState* const> indices, int64_t rank) {
  Ints indexed;
  int64_t dim = 0;
  auto index = indices.begin();
  for (const Ref ref : list) {
    if (ref == kNoTensor) {
      ++dim;
      continue;
    }
    for (int64_t d = 0; d < (is_mask(*index) ? (*index)->dim() : 1); ++d) indexed.push_back(dim++);
    ++index;
  }
  const bool are_adjacent = !indexed.empty() && indexed.back() - indexed[0] + 1 == std::ssize(indexed);
  return rank - (are_adjacent ? indexed.back() + 1 : std::ssize(indexed));
}

// Permutes the dims that come before the last `after`. Missing dims are added in front, as by broadcasting.
void permute_before(Layout& layout, const Ints& dims, int64_t after) {
  Layout whole;
  while (whole.dim() + layout.dim() < std::ssize(dims) + after) whole.append_dim(1, 0);
  for (int64_t d = 0; d < layout.dim(); ++d) whole.append_dim(layout.sizes[d], layout.strides[d]);
  layout = whole;
  const int64_t first = whole.dim() - after - std::ssize(dims);
  for (int64_t d = 0; d < std::ssize(dims); ++d) {
    layout.sizes[first + d] = whole.sizes[first + dims[d]];
    layout.strides[first + d] = whole.strides[first + dims[d]];
  }
}

}  // namespace

std::optional<Snapshot> in_other_order(const Call& call, Snapshot twin, uint64_t order) {
  const std::vector<TensorState*> indices = operands_named(twin, "indices", "index");
  const std::vector<TensorState*> terms = operands_named(twin, "values", "source");
  if (!is_atens(*call.op) || !asks_for(call, "accumulate") || indices.empty() || terms.size() != 1) return std::nullopt;
  const Refs* list = std::get_if<Refs>(argument_named(call, "indices"));
  // `put` pairs its index and its source in row-major order, whatever their sizes.
  if (list == nullptr && indices[0]->numel() != terms[0]->numel()) return std::nullopt;
  if (list == nullptr) static_cast<Layout&>(*indices[0]) = contiguous_layout(terms[0]->sizes);
  int64_t rank = 1;
  // The elements of a mask lie along the last dim. They name different places, so that dim orders no sum, and stays.
  bool keeps_last = false;
  for (const TensorState* index : indices) {
    if (is_mask(index)) {
      keeps_last = keeps_last || index->numel() - std::ranges::count(packed(*index), 0) > 1;
    } else {
      rank = std::max(rank, index->dim());
    }
  }
  Ints dims = Ints::filled(rank, 0);
  std::iota(dims.begin(), dims.end(), 0);
  for (uint64_t i = 0; i < order; ++i) {
    if (!std::next_permutation(dims.begin(), dims.end() - (keeps_last ? 1 : 0))) return std::nullopt;
  }
  for (TensorState* index : indices) {
    if (!is_mask(index)) permute_before(*index, dims, 0);
  }
  permute_before(*terms[0], dims, list == nullptr ? 0 : dims_after_indices(*list, indices, twin.tensors[0].dim()));
  return plain_twin(twin);
}

}  // namespace stridefuzz
