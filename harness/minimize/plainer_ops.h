// Puts plainer ops in the place of others, so that one cause tends to one case whichever op met it.
#pragma once

#include "harness/minimize/passes.h"
#include "reference/program/interpreter.h"

namespace stridefuzz {

// 0 for the op that stands for its whole class, up to 3 for the copying and `out` variants of other ops.
int elaborateness(const Op& op);

// Offers the program with one call changed: to a variant of its op, or to a basic view of the same cells. Calls before
// `first_fixed` also become the op that stands for their class.
void offer_plainer_ops(const Program& program, Budget budget, size_t first_fixed, const Offer& offer);

// Or `alias`, which does nothing.
bool has_only_ops_of(const Program& variant, const Program& original);

}  // namespace stridefuzz
