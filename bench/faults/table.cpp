// The planted faults. Nothing outside this folder knows them.
#include <algorithm>

#include "bench/faults/fault.h"

namespace stridefuzz {
namespace {

bool has_size(const at::Tensor& tensor, int64_t size) {
  return std::count(tensor.sizes().begin(), tensor.sizes().end(), size) > 0;
}

bool is_broadcast(const at::Tensor& tensor) {
  for (int64_t d = 0; d < tensor.dim() && tensor.numel() > 0; ++d) {
    if (tensor.size(d) > 1 && tensor.stride(d) == 0) return true;
  }
  return false;
}

// Two dims step alike, as in a sliding window.
bool is_overlapping(const at::Tensor& tensor) {
  for (int64_t a = 0; a < tensor.dim() && tensor.numel() > 0; ++a) {
    for (int64_t b = 0; b < a; ++b) {
      if (tensor.size(a) > 1 && tensor.size(b) > 1 && tensor.stride(a) == tensor.stride(b) && tensor.stride(a) > 0)
        return true;
    }
  }
  return false;
}

bool is_gapped(const at::Tensor& tensor) { return tensor.dim() == 1 && tensor.size(0) > 1 && tensor.stride(0) > 1; }

bool is_channels_last(const at::Tensor& tensor) {
  return tensor.is_contiguous(c10::MemoryFormat::ChannelsLast) && !tensor.is_contiguous();
}

bool is_permuted(const at::Tensor& tensor) { return tensor.is_non_overlapping_and_dense() && !tensor.is_contiguous(); }

// Keeps each entry of the table to a line or two. `c` is the call, and `x` its first argument.
#define WHEN(condition)                                                                     \
  []([[maybe_unused]] const Intercepted& c) {                                               \
    [[maybe_unused]] const at::Tensor x = c.args[0].isTensor() ? c.tensor() : at::Tensor(); \
    return (condition);                                                                     \
  }

bool only_after_many_calls(const Intercepted& /*call*/) {
  static int calls = 0;
  return ++calls == 500;
}

constexpr Fault kFaults[] = {
    // Views
    {"select-negative-index-at-offset", "select.int", WHEN(x.storage_offset() > 0 && c.number(2) < 0), shifts_offset},
    {"slice-rank-5", "slice.Tensor", WHEN(x.dim() == 5 && c.number(4) == 2), shortens_last_dim},
    {"permute-copies-overlapping", "permute", WHEN(is_overlapping(x)), copies},
    {"expand-unit-strides", "expand", WHEN(x.dim() == 3 && x.storage_offset() > 0), resets_unit_strides},
    {"unfold-empty-crash", "unfold", WHEN(x.numel() == 0 && x.dim() == 3), segfaults},
    {"diagonal-negative-offset", "diagonal", WHEN(c.number(1) < 0 && is_permuted(x)), shifts_offset},
    {"view-refuses-broadcast", "view", WHEN(is_broadcast(x) && x.dim() == 4), refuses},
    {"transpose-hangs", "transpose.int", WHEN(x.dim() == 5 && x.numel() == 0), spins},
    {"unsqueeze-loses-conj", "unsqueeze", WHEN(x.is_conj() && c.number(1) < 0), drops_conjugate_bit},
    {"squeeze-swallows-bad-dim", "squeeze.dim", WHEN(x.dim() == 0), swallows_refusal},
    {"split-loses-piece", "split_with_sizes", WHEN(c.list(1).size() == 3 && c.list(1)[2] == 0), drops_last_result},
    {"as-strided-past-storage", "as_strided", WHEN(x.dim() == 3 && c.list(1).size() == 1 && c.number(3) > 0),
     swallows_refusal},
    {"as-strided-rank-6", "as_strided", WHEN(c.list(1).size() == 6 && x.dim() == 5), shifts_offset},
    {"view-dtype-tiny-storage", "view.dtype", WHEN(x.storage().nbytes() <= 1 && x.dim() == 2), aborts},
    {"unbind-error-class", "unbind.int", WHEN(c.number(1) < -x.dim() && x.dim() > 1), raises_other_class},
    {"view-as-real-offset", "view_as_real", WHEN(is_gapped(x)), shifts_offset},
    // Unchecked views
    {"unsafe-view-copies", "_unsafe_view", WHEN(x.dim() == 0 && x.storage_offset() > 0), copies},
    {"reshape-alias-unit-strides", "_reshape_alias", WHEN(is_overlapping(x)), resets_unit_strides},
    // In-place changes of layout
    {"transpose-in-place-offset", "transpose_", WHEN(is_channels_last(x)), shifts_offset},
    {"unsqueeze-in-place-sleeps", "unsqueeze_", WHEN(is_broadcast(x) && x.dim() == 1), sleeps},
    {"set-refuses-empty", "set_.source_Tensor", WHEN(c.tensor(1).numel() == 0 && c.tensor(1).storage_offset() > 0),
     refuses},
    // Copying twins
    {"narrow-copy-out-empty", "narrow_copy.out", WHEN(x.dim() == 4 && c.number(2) < 0), spoils_last_element},
    {"permute-copy-spoils-input", "permute_copy", WHEN(is_broadcast(x) && x.dim() == 3), spoils_its_input},
    {"alias-copy-aliases", "alias_copy", WHEN(x.numel() == 1 && x.dim() == 2), returns_its_input},
    {"t-copy-out-neighbour", "t_copy.out", WHEN(is_permuted(c.tensor(1))), writes_neighbouring_cell},
    // Scatters
    {"slice-scatter-contiguous", "slice_scatter", WHEN(is_channels_last(x)), makes_contiguous},
    {"select-scatter-overlapping-source", "select_scatter", WHEN(is_overlapping(c.tensor(1))), spoils_last_element},
    {"diagonal-scatter-exits", "diagonal_scatter", WHEN(x.scalar_type() == c10::kBool && c.number(2) > 0), exits},
    // Copies
    {"clone-unit-strides", "clone", WHEN(is_permuted(x) && has_size(x, 1) && x.dim() == 3), resets_unit_strides},
    {"to-copy-loses-channels-last", "_to_copy", WHEN(is_channels_last(x) && x.scalar_type() == c10::kDouble),
     makes_contiguous},
    // Factories
    {"empty-strided-short-storage", "empty_strided",
     WHEN(c.list(1).size() == 2 && c.list(1)[0] == 0 && c.list(1)[1] > 1), shrinks_storage},
    {"ones-like-hoards", "ones_like", WHEN(x.dim() == 5 && is_broadcast(x)), hoards_memory},
    {"full-like-past-storage", "full_like", WHEN(is_gapped(x) && x.element_size() == 2), writes_past_storage},
    // Elementwise
    {"add-mixed-dtypes", "add.Tensor",
     WHEN(c.tensor(1).dim() == 0 && x.scalar_type() != c.tensor(1).scalar_type() && is_permuted(x)), makes_contiguous},
    {"threshold-unit-strides", "threshold", WHEN(x.dim() == 4 && !x.is_contiguous()), resets_unit_strides},
    {"mul-in-place-neighbour", "mul_.Tensor", WHEN(is_gapped(x) && is_broadcast(c.tensor(1))),
     writes_neighbouring_cell},
    {"neg-long-tail", "neg", WHEN(x.numel() > 32 && x.numel() % 8 != 0), spoils_last_element},
    {"where-broadcast-condition", "where.self", WHEN(is_broadcast(x) && c.tensor(2).dim() == 0), spoils_last_element},
    {"sub-out-shared-storage", "sub.out",
     WHEN(c.tensor(3).is_alias_of(c.tensor(1)) && !c.tensor(3).is_same(c.tensor(1))), segfaults},
    // Rearranging
    {"cat-three-with-empty", "cat",
     WHEN(c.args[0].toListRef().size() == 3 && c.args[0].toListRef()[1].toTensor().numel() == 0), spoils_last_element},
    {"flip-0-d", "flip", WHEN(x.dim() == 0 && !c.list(1).empty()), refuses},
    {"roll-large-negative-shift", "roll", WHEN(c.list(1).size() == 2 && c.list(1)[1] < -2), spoils_last_element},
    {"pad-cut-and-grow", "constant_pad_nd", WHEN(c.list(1).size() == 2 && c.list(1)[0] < 0 && c.list(1)[1] > 0),
     shortens_last_dim},
    // Writes
    {"fill-neighbour", "fill_.Scalar", WHEN(is_gapped(x) && x.storage_offset() > 0), writes_neighbouring_cell},
    {"copy-overlapping-source", "copy_", WHEN(is_overlapping(c.tensor(1)) && is_permuted(x) && x.dim() == 4),
     spoils_last_element},
    {"zero-past-storage", "zero_", WHEN(is_overlapping(x) && x.element_size() == 1), writes_past_storage},
    // Gradients
    {"unfold-backward-step-3", "unfold_backward", WHEN(c.number(4) == 3 && c.list(1).size() == 2), spoils_last_element},
    {"select-backward-negative-index", "select_backward", WHEN(c.number(3) < 0 && is_broadcast(x)),
     spoils_last_element},
    // Storage
    {"resize-short-storage", "resize_",
     WHEN(x.storage().nbytes() == 0 && x.storage_offset() > 0 && c.list(1).size() == 3), shrinks_storage},
    // Queries
    {"is-set-to-0-d", "is_set_to",
     WHEN(x.dim() == 0 && x.is_alias_of(c.tensor(1)) && x.storage_offset() != c.tensor(1).storage_offset()),
     inverts_answer},
    // For the test of flaky findings. The benchmark leaves it out, since no case can reproduce it.
    {"flaky", "alias_copy", only_after_many_calls, refuses}};

}  // namespace

std::span<const Fault> planted_faults() { return kFaults; }

}  // namespace stridefuzz
