// Storages, and tensors over them.
#pragma once

#include <vector>

#include "reference/model/dtype.h"
#include "reference/model/layout.h"

namespace stridefuzz {

struct Storage {
  int index = 0;  // in order of allocation
  int64_t nbytes = 0;
  bool resizable = true;
  // Both are empty when values are not tracked. Only bits set in `defined` are ever compared.
  std::vector<uint8_t> bytes;
  std::vector<uint8_t> defined;
};

// Whether a storage of `nbytes` holds every element of the layout.
inline bool fits(const Layout& layout, int64_t item_bytes, int64_t nbytes) {
  const int64_t needed = exact_mul(cells_needed(layout), item_bytes);
  return needed != kOverflow && needed <= nbytes;
}

struct Tensor : Layout {
  static constexpr int kNew = -1;

  Storage* storage = nullptr;
  DType dtype = DType::Float32;
  bool conj = false;
  bool neg = false;
  // Autograd knows it as a view of another tensor, which only detach_ cares about.
  bool tracked_view = false;
  // Some ops return their operand itself, so that a later t_ or resize_ changes both names.
  int identity = kNew;
  // An op without a rule has made it, so it may or may not be such a view.
  bool is_adopted = false;

  const Layout& layout() const { return *this; }
  void set_layout(const Layout& layout) { static_cast<Layout&>(*this) = layout; }

  // Another tensor over the same storage.
  Tensor view(const Layout& layout) const { return {layout, storage, dtype, conj, neg, true, kNew}; }
  Tensor alias() const { return view(*this); }

  bool is(const Tensor& other) const { return this == &other || (identity != kNew && identity == other.identity); }
  bool fits_storage() const { return fits(*this, itemsize(dtype), storage->nbytes); }
};

// Every whole cell of the tensor's storage, as it is stored.
inline Tensor whole_storage(const Tensor& tensor) {
  return {{{tensor.storage->nbytes / itemsize(tensor.dtype)}, {1}}, tensor.storage, tensor.dtype};
}

using Tensors = std::vector<Tensor>;

}  // namespace stridefuzz
