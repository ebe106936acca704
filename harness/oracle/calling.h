// Makes one call of an op that has no rule in a session, and takes a snapshot that owns its bytes.
#pragma once

#include "harness/oracle/session.h"

namespace stridefuzz {

inline constexpr std::string_view kEagersToAnswerFor =
    "the forward pass diverges or stops, which is eager's to answer for";

// Each declares the operands in a session, which forgets all its calls but the first `kept`. The second also runs the
// backward pass: the operands beyond the call's own are the incoming gradients, and the first `leaves` floating ones
// require a gradient.
Snapshot call_on(Session& session, const Call& call, const Snapshot& operands, CallConditions conditions, Budget budget,
                 size_t kept = 0);
Snapshot gradients_on(Session& session, const Call& call, const Snapshot& operands, size_t leaves,
                      CallConditions conditions, Budget budget);

// Right after the session has run the call as its step `position`.
Snapshot state_after(Session& session, const Call& call, int32_t position, const Reply& reply, Budget budget,
                     std::span<const Ref> incoming = {});

}  // namespace stridefuzz
