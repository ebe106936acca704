// The minimizer's passes. Each offers variants of a program whose last call is the one that matters.
#pragma once

#include <functional>
#include <span>

#include "reference/program/interpreter.h"

namespace stridefuzz {

// Says whether enough variants have been offered, upon which a pass may stop and return true.
using Offer = std::function<bool(Program)>;

using Pass = bool (*)(const Program&, const Offer&);

// Runs of calls, from long to short. What used a removed call's result takes that call's operand instead.
bool drop_calls(const Program& program, const Offer& offer);

// Those that keep the calls and change their arguments, the boldest first.
std::span<const Pass> argument_passes();

// Replaces the passes above for a program of one call without a rule.
void offer_sample_variants(const Program& program, Budget budget, const Offer& offer);

// A fresh input of the right sizes in place of an out that is resized.
void offer_fitting_outs(const Program& program, Budget budget, const Offer& offer);

// For a target that shows only its end state, on which any call and any returned tensor may be needless.
void offer_end_state_variants(const Program& program, Budget budget, const Offer& offer);

// Makes `varied` return what `original` does, by the order of their calls.
void carry_returns(const Program& original, Program& varied);

}  // namespace stridefuzz
