// The sets of ops that a target may declare to take.
#pragma once

#include "reference/program/op.h"

namespace stridefuzz {

using OpSet = bool (*)(const Op&);

// By the words for them in a target's file.
std::span<const std::pair<std::string_view, OpSet>> op_sets();

// A traced function gives tensors and takes no storages. The schemas of unchecked views hide that they alias, so a
// compiler is free to copy.
bool traceable_op(const Op& op);

// Whether the call's result depends on where its operand's elements lie, not only on what they are.
bool looks_at_layout(const Op& op);

}  // namespace stridefuzz
