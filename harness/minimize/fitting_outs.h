// A pass that tells whether a failure needs its out= call to resize.
#pragma once

#include "harness/minimize/passes.h"
#include "reference/program/interpreter.h"

namespace stridefuzz {

// Offers the program with a fresh input of the right sizes in place of an out that is resized.
void offer_fitting_outs(const Program& program, Budget budget, const Offer& offer);

}  // namespace stridefuzz
