// How far a program's numbers and arguments are from the simplest.
#pragma once

#include "reference/program/program.h"

namespace stridefuzz {

int64_t weight(const Program& program);

}  // namespace stridefuzz
