// Draws a whole call from its op's roles.
#pragma once

#include "harness/generate/supply.h"

namespace stridefuzz {

// Asks the supply for operands, which may declare inputs, and leaves it to the caller to append the call.
void draw_call(const Op& op, Choices& choices, Supply& supply, Call& call);

}  // namespace stridefuzz
