// Writes a case as a Python script that needs only torch, and exits non-zero while the bug is there.
#pragma once

#include "harness/cases/case.h"

namespace stridefuzz {

// The script runs the program, loading the libraries first, and checks the last call against the reference.
std::string python_script(const Case& reproduced, std::span<const std::string> libraries);

}  // namespace stridefuzz
