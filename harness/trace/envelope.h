// The values that one element of a result takes under changes that must not matter.
#pragma once

#include <array>

#include "harness/trace/values.h"

namespace stridefuzz {

class Envelope {
 public:
  explicit Envelope(DType dtype) : dtype_(dtype) {}

  // The finite values that are added span a range. NaN and the infinities are kept apart.
  void add(Element value);
  // It stands for itself alone.
  void add_apart(Element value);

  bool has_finite_values() const { return low_[0] <= high_[0]; }
  Real width() const;
  // A few runs do not meet the extremes, so the range is widened by a few times its width.
  bool contains(Element value, Tolerance tolerance) const;

  // Fewer than half of the element's digits stay.
  bool is_noisy() const;

 private:
  DType dtype_;
  std::array<Real, 2> low_{INFINITY, INFINITY};  // of the real and the imaginary part
  std::array<Real, 2> high_{-INFINITY, -INFINITY};
  Real least_magnitude_ = INFINITY;
  std::vector<Element> apart_;
};

}  // namespace stridefuzz
