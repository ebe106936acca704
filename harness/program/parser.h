// Reads the text format, which docs/cases.md describes.
#pragma once

#include "harness/program/case.h"

namespace stridefuzz {

// Gives a well-formed program or throws a CaseError. It does not run the program.
Case parse_case(std::string_view bytes);

}  // namespace stridefuzz
