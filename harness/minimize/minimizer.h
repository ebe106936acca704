// Shrinks a program whose last call diverges.
#pragma once

#include <functional>

#include "reference/program/program.h"

namespace stridefuzz {

// Whether the program's last call still diverges in the same way.
using StillFails = std::function<bool(const Program&)>;

// Each step goes down a total order (calls, marks, size), so it ends. No step gives the last call a mark that it did
// not have, so the case cannot slide from its own bug into a simpler one nearby.
Program minimize(Program program, Budget budget, const StillFails& still_fails);

}  // namespace stridefuzz
