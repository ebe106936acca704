// The same calls on inputs of other sizes.
#pragma once

#include "harness/generate/random.h"
#include "reference/program/interpreter.h"

namespace stridefuzz {

// Dims keep their order by stride, and a dim with a gap beneath it keeps one. Overlapping ones keep their strides.
Ints strides_like(const Layout& before, const Ints& sizes);

// A few valid programs in which one size of the inputs has grown, or has moved to or from 0 or 1.
// The same program always gives the same ones.
std::vector<Program> on_other_shapes(const Program& program, Budget budget);

// A few valid programs in which the inputs have the same sizes, but other strides, offsets, or storages in common.
// The same program always gives the same ones.
std::vector<Program> on_other_layouts(const Program& program, Budget budget);

// Each input fills a storage of its own, and keeps its values. It is contiguous or channels-last, or else
// `in_any_order`.
Program on_dense_inputs(const Program& program, bool in_any_order, Random& random);

// With every input contiguous, if the program stays valid so.
Program on_plain_inputs(const Program& program, Budget budget);

// Just below, at or above the width of a vector or two, so that a loop has a body and a tail.
inline int64_t vector_size(Random& random) { return (int64_t{8} << random.pick(3)) + random.one_of({-1, 0, 0, 1, 3}); }

// With up to two sizes grown to such ones, as far as the program stays valid.
Program on_vector_sizes(Program program, Budget budget, Random& random);

// For a case of real size: all sizes made small at once, and each on its own. Some may be invalid.
std::vector<Program> on_small_shapes(const Program& program);

}  // namespace stridefuzz
