// The one writer of reproducers. It runs a program on a target, and asserts what the rule, the plain twin or eager
// says is right.
#pragma once

#include "harness/report/script_run.h"

namespace stridefuzz {

// Its imports come first. Throws NoSuchScript.
std::string write_script(std::span<const Program> programs, const ScriptRequest& request);

}  // namespace stridefuzz
