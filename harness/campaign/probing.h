// Answers the generator's questions about a chain for a target that runs it as one function.
#pragma once

#include "harness/generate/chains.h"
#include "harness/worker/setup.h"

namespace stridefuzz {

// One invalid call costs all that follow it, and a compile costs seconds. So each call is first tried on eager, in a
// sandbox. A target that takes calls one by one gets no probes, since running the call is the try.
Probes probes_for(const Setup& setup);

}  // namespace stridefuzz
