// The minimizer's passes. Each offers variants of a program whose last call is the one that matters.
#pragma once

#include <functional>
#include <span>

#include "reference/program/program.h"

namespace stridefuzz {

// Says whether the variant was kept, upon which the pass stops: it is then run again on the new program.
using Offer = std::function<bool(Program)>;

using Pass = bool (*)(const Program&, const Offer&);

// The boldest first.
std::span<const Pass> shrinking_passes();

}  // namespace stridefuzz
