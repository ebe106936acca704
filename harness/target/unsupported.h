// Refusals by which a target declares that it does not do such things. They are counted as skipped, never as agreement.
#pragma once

#include "harness/oracle/snapshot.h"

namespace stridefuzz {

// Why the call is skipped; empty if this is a refusal like any other. The words of the message play no part.
std::string_view unsupported_reason(const Raised& raised);

}  // namespace stridefuzz
