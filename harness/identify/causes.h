// Guesses whether two signatures of a target other than eager have one cause. It only ever groups new findings.
#pragma once

#include "harness/identify/signature.h"
#include "harness/targets/targets.h"

namespace stridefuzz {

// Equal texts mean one cause, whatever the ops: one missing check, one function that raises, or one piece of code that
// lays out the results of a whole group of ops. Empty if there is no such hint.
std::string cause_of(const Signature& signature, const Divergence& divergence, const Target& target,
                     std::string_view layer);

bool have_same_culprits(const Signature& a, const Signature& b);

}  // namespace stridefuzz
