// Each op's rule in a sentence. docs/semantics.md has them in full.
#pragma once

#include <string>

#include "reference/program/op.h"

namespace stridefuzz {

std::string rule_of(const Op& op);

}  // namespace stridefuzz
