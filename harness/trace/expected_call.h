// What a call without a rule must leave behind, given a run that is trusted. On eager that is the plain twin's; on any
// other target it is eager's, on the same layouts.
#pragma once

#include "harness/trace/compare_outputs.h"

namespace stridefuzz {

// What the call gives: the operands that it writes, then any other results.
Outputs outputs_of(const Op& op, const Snapshot& after);

// It has the tensors of `right`, and leaves the values of the outputs open. `before` has the operands alone.
Snapshot expected_after(const Op& op, const Snapshot& before, const Snapshot& right, const Contract& contract);

// Whether a result may lie in the storage of an operand, though the schema does not say so.
bool may_return_operands(const Op& op);

// The results in `after`, for the reference to adopt.
std::vector<Adopted> results_to_adopt(const Snapshot& after);

}  // namespace stridefuzz
