// A picture of a storage: which cells each tensor addresses, and which differ.
#pragma once

#include <span>
#include <string>

#include "reference/model/tensor.h"

namespace stridefuzz {

struct Palette {
  bool coloured = false;

  std::string bad(const std::string& text) const { return coloured ? "\x1b[1;31m" + text + "\x1b[0m" : text; }
  std::string faint(const std::string& text) const { return coloured ? "\x1b[2m" + text + "\x1b[0m" : text; }
};

struct PictureRow {
  std::string name;
  Layout layout;
  DType dtype;
};

// Cells have the dtype of `over`. A large storage is shown around its first difference.
std::string picture(const Tensor& over, std::span<const PictureRow> rows, const std::vector<uint8_t>* observed,
                    Palette palette);

}  // namespace stridefuzz
