// A CPU allocator that shows stray writes, which no sanitizer sees in an uninstrumented libtorch.
#pragma once

#include <c10/core/Allocator.h>

#include "harness/worker/plugin.h"

namespace stridefuzz::plugin {

// Every block gets guard bytes on both sides, and starts out filled with a pattern that is no default input value.
// A block of more than `most_bytes` is refused. A `fill` other than 0 takes the place of the pattern, also in the
// rest of the heap.
void install_guarded_allocator(size_t most_bytes, unsigned char fill);

// From now on. With 0, the usual pattern is back.
void fill_fresh_blocks(unsigned char fill);

// From now on, as far as they have room. Null for none.
void take_memory_from(Pages* pages);

// On pages, its last byte can touch the one that guards it, since an operand may start at any element.
c10::DataPtr memory_for_operand(size_t size);

// Whether a block was refused since the last question.
bool take_refused_allocation();

// False for memory from another allocator.
bool guards_are_damaged(const c10::DataPtr& data);

// Whether a block was freed with damaged guards, or one on pages was damaged, since the last question.
bool take_freed_damage();

}  // namespace stridefuzz::plugin
