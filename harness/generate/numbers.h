// Draws the integer arguments of a call from their roles: mostly valid, sometimes just outside, rarely extreme.
#pragma once

#include "harness/generate/supply.h"

namespace stridefuzz {

// What a call has settled so far.
struct Setting {
  Layout subject;
  std::optional<int64_t> room;  // cells in the storage that Strides and Offset address
  int64_t base = 0;             // the cell from which an Offset counts
  int64_t dim = 0;              // wrapped
  int64_t start = 0;            // wrapped
  Ints sizes;                   // the Sizes or Shape argument
  Ints strides;
  Ints dims;

  // The size of the dim. A 0-d tensor counts as one element.
  int64_t length() const { return dim < subject.dim() ? subject.sizes[dim] : 1; }
};

struct Drawing {
  Choices& choices;
  Supply& supply;
  Setting setting;
};

// For a role of type Int or Ints.
Arg draw_numbers(Drawing& drawing, Role role, bool optional);

// Sizes with this many elements.
Ints draw_shape(Drawing& drawing, int64_t numel);

// Sizes to which these broadcast.
Ints draw_wider(Drawing& drawing, Ints sizes);

// Spoils one entry, or the length, of a list of sizes.
void spoil_sizes(Choices& choices, Ints& sizes);

}  // namespace stridefuzz
