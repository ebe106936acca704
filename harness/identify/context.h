// Features of a call that depend on the rest of its program. They are too dear for eager's campaigns.
#pragma once

#include "harness/identify/features.h"

namespace stridefuzz {

// Runs the program's next call on the reference, and gives all of its features.
Features step_in_context(const Program& program, Interpreter& reference);

}  // namespace stridefuzz
