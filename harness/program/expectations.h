// Holds a case's `expect` lines against the reference, and writes them for a new case.
#pragma once

#include "harness/program/case.h"

namespace stridefuzz {

// Throws a CaseError for an invalid declaration, a name for a result that does not exist, or a wrong expectation.
void check_against_reference(const Case& checked);

// A case that expects what the reference says of the last call.
Case case_with_expectations(const Program& program);

}  // namespace stridefuzz
