// Builds inputs, and describes tensors.
#pragma once

#include <ATen/core/Tensor.h>

#include "harness/worker/plugin.h"

namespace stridefuzz::plugin {

inline c10::IntArrayRef to_torch(List<int64_t> list) { return {list.first, list.size}; }

c10::Storage cpu_storage(List<uint8_t> bytes, bool resizable);

// Both are on the storage's device.
at::Tensor tensor_over(const c10::Storage& storage, const Tensor& layout);
at::Tensor flat_tensor(const c10::Storage& storage, c10::ScalarType type, int64_t size);

// Only a storage on the CPU gives its bytes. The description may point into `numbers`.
Tensor description_of(const at::Tensor& tensor, std::vector<int64_t>& numbers);

}  // namespace stridefuzz::plugin
