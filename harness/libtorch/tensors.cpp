#include "harness/libtorch/tensors.h"

#include <ATen/ops/empty.h>
#include <c10/core/CPUAllocator.h>

#include <cstring>
#include <limits>

#include "harness/libtorch/guarded_memory.h"

namespace stridefuzz::plugin {

c10::Storage cpu_storage(List<uint8_t> bytes, bool resizable) {
  c10::Storage storage(c10::Storage::use_byte_size_t{}, bytes.size, memory_for_operand(bytes.size),
                       c10::GetCPUAllocator(), resizable);
  if (bytes.size > 0) std::memcpy(storage.mutable_data(), bytes.first, bytes.size);
  return storage;
}

at::Tensor tensor_over(const c10::Storage& storage, const Tensor& layout) {
  const auto type = static_cast<c10::ScalarType>(layout.scalar_type);
  TORCH_CHECK_NOT_IMPLEMENTED(type < c10::ScalarType::Undefined, "this release lacks the dtype");
  at::Tensor tensor;
  if (storage.device().is_cpu()) {
    // Built by hand, so that a fault in a kernel cannot spoil the inputs that are meant to show it.
    tensor = at::detail::make_tensor<c10::TensorImpl>(c10::Storage(storage), c10::DispatchKeySet(c10::DispatchKey::CPU),
                                                      c10::scalarTypeToTypeMeta(type));
  } else {
    tensor = at::empty({0}, at::TensorOptions(type).device(storage.device()));
    tensor.unsafeGetTensorImpl()->set_storage_keep_dtype(storage);
  }
  tensor.unsafeGetTensorImpl()->set_sizes_and_strides(to_torch(layout.sizes), to_torch(layout.strides),
                                                      layout.storage_offset);
  if (layout.conj) tensor._set_conj(true);
  if (layout.neg) tensor._set_neg(true);
  return tensor;
}

at::Tensor flat_tensor(const c10::Storage& storage, c10::ScalarType type, int64_t size) {
  const int64_t stride = 1;
  return tensor_over(storage, {{&size, 1}, {&stride, 1}, 0, static_cast<int>(type)});
}

Tensor description_of(const at::Tensor& tensor, std::vector<int64_t>& numbers) {
  Tensor seen;
  if (tensor.unsafeGetTensorImpl()->has_symbolic_sizes_strides()) {
    // A stride that wrapped below -2^62 is kept as a symbolic constant.
    const auto value = [](const c10::SymInt& number) {
      return number.maybe_as_int().value_or(std::numeric_limits<int64_t>::min());
    };
    numbers.clear();
    for (const c10::SymInt& size : tensor.sym_sizes()) numbers.push_back(value(size));
    for (const c10::SymInt& stride : tensor.sym_strides()) numbers.push_back(value(stride));
    const size_t dim = numbers.size() / 2;
    seen = {{numbers.data(), dim}, {numbers.data() + dim, dim}, value(tensor.sym_storage_offset())};
  } else {
    seen = {list_of(tensor.sizes()), list_of(tensor.strides()), tensor.storage_offset()};
  }
  const c10::StorageImpl* storage = tensor.storage().unsafeGetStorageImpl();
  seen.scalar_type = static_cast<int>(tensor.scalar_type());
  seen.conj = tensor.is_conj();
  seen.neg = tensor.is_neg();
  seen.identity = reinterpret_cast<intptr_t>(tensor.unsafeGetTensorImpl());
  seen.storage = reinterpret_cast<intptr_t>(storage);
  // nbytes() throws for the large negative size that a meta storage can be given.
  seen.nbytes = storage->sym_nbytes().expect_int();
  seen.resizable = storage->resizable();
  if (storage->device().is_cpu() && storage->data() != nullptr)
    seen.bytes = {static_cast<const uint8_t*>(storage->data()), storage->nbytes()};
  return seen;
}

}  // namespace stridefuzz::plugin
