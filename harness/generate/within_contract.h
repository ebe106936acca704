// Varies a call of the op that `stridefuzz.check` is given. Its samples are its contract, so ranks and dtypes stay.
#pragma once

#include "harness/generate/random.h"
#include "harness/generate/sample.h"

namespace stridefuzz {

// Whether the op's samples leave this size free to change.
bool is_free_size(const Op& op, int64_t size);

// With up to two other sizes, and perhaps another flag, dim or floating number among its arguments.
Sample varied_within_contract(Sample sample, Random& random);

}  // namespace stridefuzz
