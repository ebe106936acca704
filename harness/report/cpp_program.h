// Writes a case as a C++ program that needs only libtorch, and exits non-zero while the bug is there.
#pragma once

#include "harness/oracle/targets.h"
#include "harness/program/case.h"

namespace stridefuzz {

// Throws an InputError for a target that is not observed after every call in libtorch.
std::string cpp_program(const Case& reproduced, const Target& target, std::span<const std::string> libraries);

}  // namespace stridefuzz
