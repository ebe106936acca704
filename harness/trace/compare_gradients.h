// Compares the gradients of a whole program on a target with eager's.
#pragma once

#include "harness/trace/compare.h"
#include "harness/trace/compare_values.h"

namespace stridefuzz {

// Each snapshot holds one gradient for each leaf. This is all but their values.
Divergences compare_gradient_layouts(const Snapshot& right, const Snapshot& seen);

// None if the backward pass was refused.
OutputValues values_of_gradients(const Snapshot& gradients);

Divergences wrong_gradients(const ValueTrial& trial, const ValueVerdict& verdict);

}  // namespace stridefuzz
