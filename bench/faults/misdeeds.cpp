// The ways in which a planted fault misbehaves.
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "bench/faults/fault.h"

namespace stridefuzz {
namespace {

// Another tensor over the same storage, made without the dispatcher.
at::Tensor relaid(const at::Tensor& tensor, c10::IntArrayRef sizes, c10::IntArrayRef strides, int64_t offset) {
  at::Tensor result =
      at::detail::make_tensor<c10::TensorImpl>(c10::Storage(tensor.storage()), tensor.key_set(), tensor.dtype());
  result.unsafeGetTensorImpl()->set_sizes_and_strides(sizes, strides, offset);
  return result;
}

void spoil_byte(const at::Tensor& tensor, int64_t byte) {
  static_cast<unsigned char*>(tensor.storage().mutable_data())[byte] ^= 1;
}

void spoil_cell(const at::Tensor& tensor, int64_t cell) {
  if (tensor.numel() > 0 && std::cmp_less_equal((cell + 1) * tensor.element_size(), tensor.storage().nbytes())) {
    spoil_byte(tensor, cell * tensor.element_size());
  }
}

int64_t last_cell(const at::Tensor& tensor) {
  int64_t cell = tensor.storage_offset();
  for (int64_t d = 0; d < tensor.dim() && tensor.numel() > 0; ++d) cell += (tensor.size(d) - 1) * tensor.stride(d);
  return cell;
}

}  // namespace

c10::IValue segfaults(const Intercepted& /*call*/) { return std::raise(SIGSEGV); }

c10::IValue aborts(const Intercepted& /*call*/) { std::abort(); }

c10::IValue exits(const Intercepted& /*call*/) { std::exit(0); }

c10::IValue spins(const Intercepted& /*call*/) {
  for (;;) getppid();
}

c10::IValue sleeps(const Intercepted& /*call*/) {
  for (;;) pause();
}

c10::IValue hoards_memory(const Intercepted& /*call*/) {
  static std::vector<std::vector<char>> hoard;
  for (;;) hoard.emplace_back(size_t{1} << 20, 'x');
}

c10::IValue refuses(const Intercepted& /*call*/) { TORCH_CHECK(false, "not supported for this input"); }

c10::IValue swallows_refusal(const Intercepted& call) {
  try {
    return call.real();
  } catch (const c10::Error&) {
    return returns_its_input(call);
  }
}

c10::IValue raises_other_class(const Intercepted& call) {
  try {
    return call.real();
  } catch (const c10::Error& error) {
    TORCH_CHECK_TYPE(false, error.msg());
  }
}

c10::IValue copies(const Intercepted& call) {
  const at::Tensor view = call.real().toTensor();
  const size_t nbytes = view.storage().nbytes();
  c10::Storage storage(c10::Storage::use_byte_size_t{}, nbytes, c10::GetAllocator(c10::kCPU), /*resizable=*/true);
  if (nbytes > 0) std::memcpy(storage.mutable_data(), view.storage().data(), nbytes);
  at::Tensor copy = relaid(view, view.sizes(), view.strides(), view.storage_offset());
  copy.unsafeGetTensorImpl()->set_storage_keep_dtype(std::move(storage));
  return copy;
}

c10::IValue returns_its_input(const Intercepted& call) {
  const at::Tensor& self = call.tensor();
  return relaid(self, self.sizes(), self.strides(), self.storage_offset());
}

c10::IValue shifts_offset(const Intercepted& call) {
  const at::Tensor result = call.real().toTensor();
  result.unsafeGetTensorImpl()->set_storage_offset(result.storage_offset() > 0 ? result.storage_offset() - 1 : 0);
  return result;
}

c10::IValue resets_unit_strides(const Intercepted& call) {
  const at::Tensor result = call.real().toTensor();
  for (int64_t d = 0; d < result.dim(); ++d) {
    if (result.size(d) == 1) result.unsafeGetTensorImpl()->set_stride(d, 1);
  }
  return result;
}

c10::IValue makes_contiguous(const Intercepted& call) { return call.real().toTensor().contiguous(); }

c10::IValue shortens_last_dim(const Intercepted& call) {
  const at::Tensor result = call.real().toTensor();
  std::vector<int64_t> sizes = result.sizes().vec();
  if (!sizes.empty() && sizes.back() > 0) --sizes.back();
  return relaid(result, sizes, result.strides(), result.storage_offset());
}

c10::IValue drops_last_result(const Intercepted& call) {
  c10::List<at::Tensor> results = call.real().toTensorList();
  if (!results.empty()) results.pop_back();
  return results;
}

c10::IValue drops_conjugate_bit(const Intercepted& call) {
  const at::Tensor result = call.real().toTensor();
  result._set_conj(false);
  return result;
}

c10::IValue inverts_answer(const Intercepted& call) { return !call.real().toBool(); }

c10::IValue spoils_last_element(const Intercepted& call) {
  const at::Tensor result = call.real().toTensor();
  spoil_cell(result, last_cell(result));
  return result;
}

c10::IValue spoils_its_input(const Intercepted& call) {
  c10::IValue result = call.real();
  spoil_cell(call.tensor(), call.tensor().storage_offset());
  return result;
}

c10::IValue writes_neighbouring_cell(const Intercepted& call) {
  const at::Tensor result = call.real().toTensor();
  spoil_cell(result, last_cell(result) + 1);
  return result;
}

c10::IValue writes_past_storage(const Intercepted& call) {
  const at::Tensor result = call.real().toTensor();
  if (result.storage().nbytes() > 0) spoil_byte(result, static_cast<int64_t>(result.storage().nbytes()));
  return result;
}

c10::IValue shrinks_storage(const Intercepted& call) {
  const at::Tensor result = call.real().toTensor();
  if (result.storage().nbytes() > 0) result.storage().unsafeGetStorageImpl()->set_nbytes(result.storage().nbytes() - 1);
  return result;
}

}  // namespace stridefuzz
