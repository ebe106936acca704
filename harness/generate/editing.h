// Edits that keep a program well formed.
#pragma once

#include "reference/program/program.h"

namespace stridefuzz {

// Removes the marked calls and all that depend on them.
void remove_calls(Program& program, std::vector<bool> removed);

// Removes the storages and inputs that nothing uses.
void remove_unused_declarations(Program& program);

// Inserts calls before `position`. Their own Refs must already be right for where they end up.
void insert_calls(Program& program, int32_t position, std::vector<Call> calls);

// Makes every use of `from` after the call at `after` a use of `to`.
void replace_uses(Program& program, Ref from, Ref to, int32_t after);

}  // namespace stridefuzz
