// The primitive views once more, from their definitions on indices. It shares no code with their rules.
#pragma once

#include <optional>
#include <vector>

#include "reference/program/program.h"

namespace stridefuzz {

// For a valid call on an input of these sizes: the row-major number of the input element that an element of a result
// shows. `results` holds the sizes of all results. Nothing if the op has no definition here.
using Definition = std::function<int64_t(size_t result, const Ints& index)>;
std::optional<Definition> definition_of(const Call& call, const Ints& sizes, const std::vector<Ints>& results);

// The indices that slice keeps of a dim, found by asking of each whether it belongs.
Ints slice_members(const Call& call, int64_t size);

}  // namespace stridefuzz
