// Walks the cells of a layout in row-major order of its elements.
#pragma once

#include "reference/model/layout.h"

namespace stridefuzz {

// The layout must lie inside a storage, which keeps the arithmetic in range.
class Cursor {
 public:
  Cursor() = default;
  explicit Cursor(const Layout& layout) : Cursor(layout, layout.sizes) {}

  // Walks `layout` as if it were broadcast to `sizes`.
  Cursor(const Layout& layout, const Ints& sizes) { start(layout, sizes); }

  void start(const Layout& layout, const Ints& sizes) {
    cell_ = layout.storage_offset;
    dims_.clear();
    const int64_t lead = length_of(sizes) - layout.dim();
    for (int64_t d = length_of(sizes) - 1; d >= 0; --d) {
      if (sizes[d] == 1) continue;
      const bool broadcast = d < lead || layout.sizes[d - lead] == 1;
      dims_.push_back({sizes[d], broadcast ? 0 : layout.strides[d - lead], 0});
    }
  }

  int64_t cell() const { return cell_; }

  void next() {
    for (Dim& dim : dims_) {
      if (++dim.index < dim.size) {
        cell_ += dim.stride;
        return;
      }
      cell_ -= (dim.size - 1) * dim.stride;
      dim.index = 0;
    }
  }

 private:
  struct Dim {
    int64_t size;
    int64_t stride;
    int64_t index;
  };
  SmallVector<Dim, 6> dims_;  // innermost first
  int64_t cell_ = 0;
};

inline Ints list_cells(const Layout& layout) {
  Ints cells;
  Cursor cursor(layout);
  for (int64_t left = layout.numel(); left > 0; --left, cursor.next()) cells.push_back(cursor.cell());
  return cells;
}

}  // namespace stridefuzz
