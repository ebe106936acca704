// Compares two states after one call of an op that has no rule. On eager the right one is the plain twin's; on any
// other target it is eager's, on the same layouts.
#pragma once

#include "harness/trace/call_state.h"
#include "harness/trace/compare.h"
#include "harness/trace/compare_values.h"

namespace stridefuzz {

// What the call gives: the operands that it writes, then any other results.
std::vector<const CallState::View*> outputs_of(const Op& op, const CallState& after);

// "out", "result 2"
std::string label_of_output(const Op& op, const CallState& after, size_t output);

struct Effects {
  const Op& op;
  const CallState& before;
  const CallState& right;
  const CallState& seen;
};

// All but the values of outputs: refusal, shapes, layouts, aliasing, and the cells that must stay.
Divergences compare_effects(const Effects& effects, const Contract& contract);

// None if the call was refused, or could not be observed.
OutputValues values_of_outputs(const Op& op, const CallState& after);

// "element 1 of out is nan; expected 2"
std::string wrong_element_text(const ValueTrial& trial, const ValueVerdict& verdict, ElementAt place,
                               std::string_view label);

// `detail` is about an element of this output.
Divergence wrong_values(const Op& op, const CallState& seen, size_t output, std::string detail);

}  // namespace stridefuzz
