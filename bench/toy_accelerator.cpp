// The memory and the kernels of the accelerator "toy", for tests. tests/toy_accelerator.py gives it a stream. Its
// memory is the host's, and like CUDA's it cannot be had in a fork of a process that has used it.
#include <ATen/EmptyTensor.h>
#include <ATen/detail/PrivateUse1HooksInterface.h>
#include <ATen/native/CPUFallback.h>
#include <ATen/native/Resize.h>
#include <ATen/ops/_reshape_alias_native.h>
#include <ATen/ops/as_strided_native.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/unfold_native.h>
#include <ATen/ops/view_as_real_native.h>
#include <ATen/ops/view_native.h>
#include <c10/core/CPUAllocator.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>
#include <c10/util/strides.h>
#include <torch/library.h>
#include <unistd.h>

#include <cstring>

namespace {

constexpr c10::DeviceType kAccelerator = c10::DeviceType::PrivateUse1;

pid_t owner = 0;

struct Allocator final : c10::Allocator {
  c10::DataPtr allocate(size_t nbytes) override {
    if (owner == 0) owner = getpid();
    TORCH_CHECK(owner == getpid(), "the accelerator cannot be used in a fork");
    // A GPU's allocator rounds up, so that a short overrun harms nothing.
    constexpr size_t kSlack = 512;
    c10::DataPtr data = c10::GetCPUAllocator()->allocate(nbytes + kSlack);
    std::memset(data.get(), 0, nbytes + kSlack);
    data.unsafe_set_device({kAccelerator, 0});
    return data;
  }
  void copy_data(void* to, const void* from, size_t count) const override { default_copy_data(to, from, count); }
} allocator;

struct Hooks final : at::PrivateUse1HooksInterface {
  bool hasPrimaryContext(c10::DeviceIndex /*index*/) const override { return true; }
} hooks;

at::Tensor allocate_strided(at::IntArrayRef sizes, at::IntArrayRef strides, std::optional<at::ScalarType> dtype,
                            std::optional<at::Layout> /*layout*/, std::optional<at::Device> /*device*/,
                            std::optional<bool> /*pinned*/) {
  return at::detail::empty_strided_generic(
      sizes, strides, &allocator, c10::DispatchKeySet(c10::DispatchKey::PrivateUse1), dtype.value_or(at::kFloat));
}

at::Tensor allocate(at::IntArrayRef sizes, std::optional<at::ScalarType> dtype, std::optional<at::Layout> /*layout*/,
                    std::optional<at::Device> /*device*/, std::optional<bool> /*pinned*/,
                    std::optional<at::MemoryFormat> format) {
  return at::detail::empty_generic(sizes, &allocator, c10::DispatchKeySet(c10::DispatchKey::PrivateUse1),
                                   dtype.value_or(at::kFloat), format);
}

at::Tensor copy_across(const at::Tensor& from, const at::Tensor& to, bool /*non_blocking*/) {
  const auto on_host = [](const at::Tensor& tensor) {
    return tensor.is_cpu() ? tensor
                           : at::from_blob(tensor.data_ptr(), tensor.sizes(), tensor.strides(), tensor.dtype());
  };
  if (to.numel() > 0) on_host(to).copy_(on_host(from).clone());
  return to;
}

at::Tensor copy_and_resize(const at::Tensor& from, const at::Tensor& to) {
  if (to.sizes() != from.sizes()) to.set_(at::empty(from.sizes(), to.options()));
  return copy_across(from, to, false);
}

at::Tensor& set_storage(at::Tensor& self, c10::Storage storage, int64_t offset, at::IntArrayRef sizes,
                        at::IntArrayRef strides) {
  self.unsafeGetTensorImpl()->set_storage_keep_dtype(std::move(storage));
  const std::vector<int64_t> given =
      strides.size() == sizes.size() ? strides.vec() : at::IntArrayRef(c10::contiguous_strides(sizes)).vec();
  self.unsafeGetTensorImpl()->set_sizes_and_strides(sizes, given, offset);
  return self;
}

at::Tensor& set_whole_storage(at::Tensor& self, c10::Storage storage) {
  const auto cells = static_cast<int64_t>(storage.nbytes()) / self.element_size();
  return set_storage(self, std::move(storage), 0, {cells}, {1});
}

at::Tensor& set_tensor(at::Tensor& self, const at::Tensor& source) {
  return set_storage(self, source.storage(), source.storage_offset(), source.sizes(), source.strides());
}

void on_the_cpu(const c10::OperatorHandle& op, torch::jit::Stack* stack) { at::native::cpu_fallback(op, stack); }

// Autograd indexes an array by a stream's device, and the streams of the base class are on device -1.
struct Guard final : c10::impl::NoOpDeviceGuardImpl<kAccelerator> {
  c10::Stream getStream(c10::Device /*device*/) const noexcept override {
    return c10::Stream(c10::Stream::DEFAULT, {kAccelerator, 0});
  }
};

C10_REGISTER_GUARD_IMPL(PrivateUse1, Guard);

}  // namespace

extern "C" int is_initialized() { return static_cast<int>(owner != 0); }

TORCH_LIBRARY_IMPL(_, PrivateUse1, library) {
  library.fallback(torch::CppFunction::makeFromBoxedFunction<&on_the_cpu>());
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  c10::SetAllocator(kAccelerator, &allocator);
  at::RegisterPrivateUse1HooksInterface(&hooks);
  library.impl("empty.memory_format", allocate);
  library.impl("empty_strided", allocate_strided);
  library.impl("_copy_from", copy_across);
  library.impl("_copy_from_and_resize", copy_and_resize);
  library.impl("set_.source_Storage_storage_offset", set_storage);
  library.impl("set_.source_Storage", set_whole_storage);
  library.impl("set_.source_Tensor", set_tensor);
  library.impl("as_strided", at::native::as_strided_tensorimpl);
  library.impl("view", at::native::view);
  library.impl("view_as_real", at::native::view_as_real);
  library.impl("unfold", at::native::unfold);
  library.impl("_reshape_alias", at::native::_reshape_alias);
}
