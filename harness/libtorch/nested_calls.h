// Records the calls that a kernel makes through the dispatcher.
#pragma once

#include <functional>

#include "reference/program/program.h"

namespace stridefuzz {

// Runs `body`. Each call made inside the outermost one is reported before it starts, as a program that declares its
// operands as they then are. Calls of ops that the reference does not know are left out.
void record_nested_calls(const std::function<void()>& body, const std::function<void(const Program&)>& report);

}  // namespace stridefuzz
