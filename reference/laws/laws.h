// The laws that tie the reference's layouts to what they mean. They need no other implementation.
#pragma once

#include <optional>
#include <string>

#include "reference/program/interpreter.h"

namespace stridefuzz {

// Contiguity, density and overlap, as computed from strides, agree with listing the cells.
std::optional<std::string> broken_layout_law(const Layout& layout);

// Runs the program on `reference`, and names the first law that a call breaks:
// - a view addresses just the cells that its index map names, and the map is the op's definition;
// - no result reaches past its storage, unless an operand did;
// - `view` succeeds just when some strides list the same cells in the same order;
// - a call that is refused or skipped leaves its operands as they were;
// - the layout laws hold for every tensor.
std::optional<std::string> broken_law(const Program& program, Interpreter& reference);

}  // namespace stridefuzz
