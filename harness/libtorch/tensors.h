// Builds inputs, and describes tensors and exceptions.
#pragma once

#include "harness/libtorch/conversions.h"
#include "harness/oracle/snapshot.h"

namespace stridefuzz {

// One thread, no warnings, and with a budget guarded memory: for the whole process.
void set_up_libtorch(std::optional<Budget> budget, uint8_t fill);

c10::Storage cpu_storage(std::span<const uint8_t> bytes, bool resizable);

// On the storage's device. The dtype must be given.
at::Tensor tensor_over(const c10::Storage& storage, const TensorState& layout);

// Addresses serve as the names of the tensor and its storage. Only a storage on the CPU gives its bytes.
void describe(const at::Tensor& tensor, TensorState& state);

ErrorClass class_of(const std::exception& error);
// Reuses the strings of `raised`, since refusals are frequent.
void describe(const std::exception& error, Raised& raised);

}  // namespace stridefuzz
