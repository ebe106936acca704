// The further turns that a target or a case's settings ask for. Each makes the same calls on other inputs.
#pragma once

#include "harness/oracle/runner.h"
#include "harness/oracle/targets.h"

namespace stridefuzz {

inline constexpr std::string_view kWritesUnbatched =
    "vmap cannot write where not every operand has a cell for each example";

// Whether some operand of vmap is the same for all examples.
bool has_fixed_operands(const Program& program);

bool trains(const Program& program, const Target& target);

// The positions, among the inputs, of those that get a gradient. The reference has run the program.
std::vector<size_t> leaves_of(const Program& program, const Interpreter& reference);

// The positions, among the inputs, of those that a module holds, by the setting `inputs`.
std::vector<size_t> held_inputs(const Program& program, const Target& target, Budget budget);

// Why the target cannot run the program with its settings, if it cannot.
std::string_view why_not_as_set(const Program& program, const Target& target, Budget budget);

// With no example, there are no values to compare.
Contract contract_for(const Program& program, const Target& target);

// Those after the program itself. For vmap they are the other examples, and for jvp the one that has the tangents for
// its inputs and so for its results.
std::vector<Program> further_turns(const Program& program, const Target& target, Budget budget);

}  // namespace stridefuzz
