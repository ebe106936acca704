// Writes a case as a Python script that needs only torch, and exits non-zero while the bug is there.
#pragma once

#include "harness/cases/case.h"

namespace stridefuzz {

// The script runs the program on the case's target, loading the libraries first, and checks it against the reference.
std::string python_script(const Case& reproduced, std::span<const std::string> libraries, bool as_people_write = false);

}  // namespace stridefuzz
