// Builds inputs, and describes tensors and exceptions.
#pragma once

#include "harness/targets/libtorch/conversions.h"
#include "harness/targets/observer.h"

namespace stridefuzz {

// One thread, no warnings, and with a budget guarded memory: for the whole process.
void set_up_libtorch(std::optional<Budget> budget);

c10::Storage cpu_storage(std::span<const uint8_t> bytes, bool resizable);

// On the storage's device. The dtype must be given.
at::Tensor tensor_over(const c10::Storage& storage, const Observed& layout);

// All but which storage it is in.
void describe(const at::Tensor& tensor, Observed& observed);

ErrorClass class_of(const std::exception& error);
// Reuses the strings of `raised`, since refusals are frequent.
void describe(const std::exception& error, Raised& raised);

}  // namespace stridefuzz
