// Edits that keep a program well formed.
#pragma once

#include "reference/program/program.h"

namespace stridefuzz {

// Removes the marked calls and all that depend on them, and says which those were.
std::vector<bool> remove_calls(Program& program, std::vector<bool> removed);

// Keeps the calls up to the one at `position`, and returns nothing.
void end_at(Program& program, size_t position);

// Removes the storages and inputs that nothing uses.
void remove_unused_declarations(Program& program);

// Marks, among the calls up to `last`, that one and those on which it depends.
std::vector<bool> calls_leading_to(const Program& program, size_t last);

// Inserts calls before `position`. Their own Refs must already be right for where they end up.
void insert_calls(Program& program, int32_t position, std::vector<Call> calls);

// Makes every use of `from` after the call at `after` a use of `to`.
void replace_uses(Program& program, Ref from, Ref to, int32_t after);

// Gives each storage just the cells that its inputs need, or with `only_grow` at least those.
void fit_storages(Program& program, bool only_grow);

// One program that makes the calls of all in turn. `starts` gets the position of each but the first.
Program join_programs(std::span<const Program> programs, std::vector<int32_t>& starts);
std::vector<Program> split_program(const Program& joined, std::span<const int32_t> starts);

}  // namespace stridefuzz
