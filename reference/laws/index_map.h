// What a view means without strides: for each element of a result, the element of the input that it shows.
#pragma once

#include <optional>
#include <vector>

#include "reference/program/interpreter.h"

namespace stridefuzz {

struct IndexMap {
  Ints sizes;
  // For each element in row-major order: input element * input item size + the byte of it at which this one starts.
  std::vector<int64_t> sources;
  // Whether the view toggles these bits.
  bool conj = false;
  bool neg = false;
};

// Views, except as_strided, which means nothing without strides.
bool has_index_map(const Op& op);

// One map for each result of a valid call, read off the same call on a contiguous stand-in for its input.
// Nothing if the call converts values, or is over the budget. Call it before the reference runs the call.
std::optional<std::vector<IndexMap>> index_maps(const Call& call, const Interpreter& reference);

}  // namespace stridefuzz
