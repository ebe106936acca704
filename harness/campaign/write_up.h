// What a new finding needs before anyone reads it: a script that has been seen to fail, and a cause.
#pragma once

#include "harness/findings/finding.h"
#include "harness/worker/setup.h"

namespace stridefuzz {

// Runs the short scripts of a finding's case, and then the full one. Gives the label `script` of the first that shows
// it. The setup is one in Python.
std::string script_that_shows(const Case& saved, const Setup& setup, double timeout_seconds);

// The label `cause`: the first layer that diverges, the function, kernel or part of the compiler that is to blame, and
// what it gets wrong. It is the same for findings of one cause, whatever their ops and targets.
std::string cause_behind(const Witness& witness, const Setup& setup, double timeout_seconds);

}  // namespace stridefuzz
