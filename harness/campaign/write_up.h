// What a new finding needs before anyone reads it: a script that has been seen to fail, and a cause.
#pragma once

#include "harness/findings/reduction.h"
#include "harness/worker/setup.h"

namespace stridefuzz {

// Runs the short scripts of a finding's case, and then the full one. Gives the label `script` of the first that shows
// it. The setup is one in Python.
std::string script_that_shows(const Case& saved, const Setup& setup, double timeout_seconds);

// Gives the signature the Python function or the kernel behind an op, or the part of Inductor whose removal mends the
// hit. It calls `python` only if it needs it.
void refine_in_python(Signature& signature, const Hit& hit, bool in_libtorch,
                      const std::function<const Setup&()>& python, double timeout_seconds);

}  // namespace stridefuzz
