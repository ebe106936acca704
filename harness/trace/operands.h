// The tensors that a call or a program starts from, and the variants of them on which it is run again.
#pragma once

#include "harness/trace/snapshot.h"
#include "harness/trace/variation.h"

namespace stridefuzz {

// Null if there is none.
const Arg* argument_named(const Call& call, std::string_view name);
// Whether the call has that argument, and it is True.
bool asks_for(const Call& call, std::string_view flag);

// Before the reference runs the call. The snapshot owns its bytes. Nothing if an operand is missing.
std::optional<Snapshot> operands_of(const Call& call, const Interpreter& reference);

// Whether the reference lacks the value of any cell in the storage of an operand.
bool has_undefined_operand(const Call& call, const Interpreter& reference);

// In a storage of its own, whose other cells hold zeros.
void add_operand(Snapshot& operands, TensorState tensor, std::span<const uint8_t> elements);

// The plain twin: each operand is a fresh contiguous copy.
Snapshot plain_twin(const Snapshot& operands);

// For experiments on a plain twin: with other bytes behind every operand that is read, and in every `out`.
Snapshot padded(Snapshot twin, uint8_t in_floats);
Snapshot with_other_outs(Snapshot twin);
// With that size in place of each 0, and zeros in such operands.
Snapshot without_empty_dims(Snapshot twin, int64_t size);

// Of any operand.
int64_t most_elements(const Snapshot& operands);

// Whether any operand that is read is complex, or a float of 16 bits or more.
bool reads_floats(const Snapshot& operands);

// The same layouts and storages. If the call reads no such floats, its integers and float8s are varied as float64,
// since it may compute in floats all the same.
Snapshot varied(Snapshot operands, const Variation& variation);

// The same layouts and storages. Integers stay, since they may be indices or lengths.
Snapshot with_plain_values(Snapshot operands);

}  // namespace stridefuzz
