// Refusals by which a target says that it does not do such things. They are counted as skipped, never as agreement.
#pragma once

#include "harness/targets/observer.h"

namespace stridefuzz {

// Why the call is skipped; empty if this is a refusal like any other.
std::string_view unsupported_reason(const Raised& raised);

}  // namespace stridefuzz
