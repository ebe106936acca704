// Kernels that are wrong only behind three or more nested conditions, as a fast path of a fast path is.
#include <ATen/core/Tensor.h>
#include <torch/library.h>

#include <csignal>
#include <thread>

namespace {

using at::Tensor;

Tensor right(const Tensor& x) { return x.clone(at::MemoryFormat::Contiguous); }

// It reads the cells as if the input were contiguous.
Tensor wrong(const Tensor& x) {
  const bool fits = static_cast<size_t>(x.storage_offset() + x.numel()) * x.itemsize() <= x.storage().nbytes();
  return right(fits ? x.as_strided({x.numel()}, {1}).view(x.sizes()) : x);
}

// Without optimization each operand of && is a block of its own. The first four served to tune the guidance.
Tensor tuning_rows(const Tensor& x) {
  return x.dim() == 3 && x.size(0) == 7 && x.size(2) == 16 && x.stride(1) == 1 ? wrong(x) : right(x);
}

Tensor tuning_half(const Tensor& x) {
  return x.scalar_type() == at::kHalf && x.dim() == 2 && x.size(1) == 33 && x.stride(1) == 2 ? wrong(x) : right(x);
}

Tensor tuning_modes(const Tensor& x, int64_t a, int64_t b) {
  return a == 3 && b == -1 && x.dim() == 4 && x.size(1) == 8 && x.stride(1) == 1 ? wrong(x) : right(x);
}

Tensor tuning_pair(const Tensor& x, const Tensor& y) {
  return y.dim() == 1 && y.size(0) == 9 && y.stride(0) == 0 && x.scalar_type() == at::kDouble ? wrong(x) : right(x);
}

Tensor held_out_channels(const Tensor& x) {
  return x.dim() == 4 && x.size(1) == 17 && x.stride(1) == 1 && x.scalar_type() == at::kBFloat16 ? wrong(x) : right(x);
}

Tensor held_out_tile(const Tensor& x) {
  return x.dim() == 2 && x.size(0) == 32 && x.size(1) == 15 && x.stride(0) == 1 ? wrong(x) : right(x);
}

Tensor held_out_axis(const Tensor& x, int64_t axis, bool keeps) {
  return keeps && axis == 2 && x.dim() == 3 && x.size(2) == 31 && x.scalar_type() == at::kInt && x.stride(2) != 1
             ? wrong(x)
             : right(x);
}

Tensor held_out_bias(const Tensor& x, const Tensor& bias) {
  return bias.scalar_type() == at::kHalf && bias.numel() == 64 && x.dim() == 3 && x.size(0) == 5 ? wrong(x) : right(x);
}

Tensor held_out_volume(const Tensor& x) {
  return x.dim() == 5 && x.size(0) == 1 && x.size(4) == 8 && x.storage_offset() == 3 && x.stride(4) != 1 ? wrong(x)
                                                                                                         : right(x);
}

// It is right. Pools of threads often block every signal, the one of breakpoints among them.
Tensor negate_with_signals_blocked(const Tensor& x) {
  const Tensor result = right(x);
  std::thread([&] {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
    if (result.scalar_type() == at::kFloat) result.neg_();
  }).join();
  return result;
}

}  // namespace

TORCH_LIBRARY(threads, library) {
  library.def("negate_with_signals_blocked(Tensor x) -> Tensor", negate_with_signals_blocked);
}

TORCH_LIBRARY(nested, library) {
  library.def("tuning_rows(Tensor x) -> Tensor", tuning_rows);
  library.def("tuning_half(Tensor x) -> Tensor", tuning_half);
  library.def("tuning_modes(Tensor x, int a, int b) -> Tensor", tuning_modes);
  library.def("tuning_pair(Tensor x, Tensor y) -> Tensor", tuning_pair);
  library.def("held_out_channels(Tensor x) -> Tensor", held_out_channels);
  library.def("held_out_tile(Tensor x) -> Tensor", held_out_tile);
  library.def("held_out_axis(Tensor x, int axis, bool keeps) -> Tensor", held_out_axis);
  library.def("held_out_bias(Tensor x, Tensor bias) -> Tensor", held_out_bias);
  library.def("held_out_volume(Tensor x) -> Tensor", held_out_volume);
}
