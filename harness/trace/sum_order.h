// The orders in which `put` and `index_put` may add the terms that they accumulate in one place.
#pragma once

#include "harness/trace/snapshot.h"

namespace stridefuzz {

// ATen walks the dims of the indices in the order of their strides, and promises none. This gives the plain twin with
// those dims, and the same dims of the terms, in their permutation number `order`. Each term still goes to its place.
// Nothing if there is no such permutation, or the call does not accumulate.
std::optional<Snapshot> in_other_order(const Call& call, Snapshot twin, uint64_t order);

}  // namespace stridefuzz
