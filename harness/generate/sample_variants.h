// Other calls that are made from one sample: with other layouts, sizes, dtypes or arguments.
#pragma once

#include "harness/generate/random.h"
#include "harness/generate/sample.h"

namespace stridefuzz {

inline constexpr int64_t kUsualElements = 600;

// It stands for a gap behind each element, so that even the shortest check has a non-contiguous call.
inline constexpr uint64_t kSeedOfGaps = 1;

void make_contiguous(SampleTensor& tensor, const Ints& sizes);

// With `keeps_integers`, no integer operand overlaps itself, so that it keeps its values.
void lay_out(Sample& sample, bool keeps_integers, uint64_t seed);

// A model's tensors are too large to run many times. Sizes that differ stay different, as far as they can.
// An op may insist on some sizes, as a layer does on its width; with `spares_some`, each has an even chance to stay.
Sample shrunk(Sample sample, Random& random, bool spares_some = false);

// With one size, dtype or argument changed. `valid` holds calls of the same op, and is not empty.
Sample varied_once(Sample sample, std::span<const Sample> valid, Random& random);

// To about the size at which kernels start threads.
Sample enlarged(Sample sample, Random& random);

}  // namespace stridefuzz
