// Kernels for the tests of guidance by blocks.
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

// It is wrong only behind nested conditions. Without optimization each operand of && is a block of its own.
Tensor rows(const Tensor& x) {
  return x.dim() == 3 && x.size(0) == 7 && x.size(2) == 16 && x.stride(1) == 1 ? wrong(x) : right(x);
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

TORCH_LIBRARY(nested, library) { library.def("rows(Tensor x) -> Tensor", rows); }
