// Writes a case as a Python script that needs only torch, and exits non-zero while the bug is there.
#pragma once

#include "harness/program/case.h"
#include "harness/report/target_source.h"

namespace stridefuzz {

// A case's label `script` names the form that has been seen to fail, or says that none did.
inline constexpr std::string_view kNoScript = "none";

// It takes `import torch` for granted, and loads nothing. A short form checks just what the case's label `about` names,
// and is empty if it cannot express the case. The full form checks all that the contract demands.
std::string script_body(const Case& reproduced, ScriptForm form);

// The same in eager, or on contiguous operands, where it must pass. Empty if there is nothing to try.
std::string control_body(const Case& reproduced, ScriptForm form);

// With its imports. It makes its calls that often.
std::string with_header(const std::string& body, std::span<const std::string> libraries, int64_t runs);

// In the form that the case's label names, or else in full.
std::string reproducer(const Case& reproduced, std::span<const std::string> libraries);

}  // namespace stridefuzz
