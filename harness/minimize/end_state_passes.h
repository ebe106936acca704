// Passes for a target that shows only its end state, on which any call and any returned tensor may be needless.
#pragma once

#include "harness/minimize/passes.h"
#include "reference/program/interpreter.h"

namespace stridefuzz {

void offer_end_state_variants(const Program& program, Budget budget, const Offer& offer);

// Makes `varied` return what `original` does, by the order of their calls.
void carry_returns(const Program& original, Program& varied);

}  // namespace stridefuzz
