// Writes a case as a Python script that needs only torch, and exits non-zero while the bug is there.
#pragma once

#include "harness/cases/case.h"

namespace stridefuzz {

// The script runs the program on the case's target, loading the libraries first, and checks all that the contract
// demands.
std::string full_script(const Case& reproduced, std::span<const std::string> libraries, bool as_people_write = false);

// A short script, with its imports. It makes its calls that often.
std::string with_header(const std::string& body, std::span<const std::string> libraries, int64_t runs);

// The short script that the case's label names, or else the full one.
std::string reproducer(const Case& reproduced, std::span<const std::string> libraries);

}  // namespace stridefuzz
