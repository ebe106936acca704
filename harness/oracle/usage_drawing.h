// Chooses how a generated program is run: its settings, and for a compiler of kernels also its sizes.
#pragma once

#include "harness/generate/random.h"
#include "harness/oracle/targets.h"

namespace stridefuzz {

// It keeps only settings with which the target can run the program.
void draw_usage(Program& program, const Target& target, Random& random);

}  // namespace stridefuzz
