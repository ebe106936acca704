// Brings the tensors whose values no rule knows to the comparison of values, and its verdict back as divergences.
#pragma once

#include "harness/trace/compare.h"
#include "harness/trace/compare_values.h"

namespace stridefuzz {

// Positions among the tensors of a snapshot.
using Outputs = std::vector<size_t>;

// None if the run was refused, or could not be observed.
OutputValues values_at(const Snapshot& after, const Outputs& outputs);

// With the right and the seen values of the outputs whose bytes differ. Nothing if none do, as with most calls.
std::optional<ValueTrial> trial_for(const Snapshot& right, const Snapshot& seen, const Outputs& outputs);

// Whether the divergences that `compare` has found leave the values of outputs to be compared.
bool leaves_values(const Divergences& divergences, const Contract& contract);

// One for each wrong output, such as "element 1 of out is nan; expected 2".
Divergences wrong_values(const Snapshot& expected, const Snapshot& seen, const Outputs& outputs,
                         const ValueTrial& trial, const ValueVerdict& verdict);

}  // namespace stridefuzz
