// Refusals by which a target declares that it does not do such things. They are counted as skipped, never as agreement.
#pragma once

#include "harness/trace/snapshot.h"

namespace stridefuzz {

// Why the call is skipped; empty if this is a refusal like any other. The words of the message play no part.
std::string_view unsupported_reason(const Raised& raised);

// Whether calls that are skipped for this reason are work that the target has refused, with no op declared for it.
bool counts_against_the_target(std::string_view reason);

}  // namespace stridefuzz
