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
  // Allows just this value, without widening the range to it.
  void add_apart(Element value);

  bool has_finite_values() const { return has_finite_values_; }
  Real width() const;
  // A few runs do not meet the extremes, so the range is widened by a few times its width.
  bool contains(Element value, Tolerance tolerance) const;

  // Fewer than half of the element's digits stay.
  bool is_noisy() const;

 private:
  DType dtype_;
  // The bounds start at 0 and not at infinity, since arithmetic on an infinite long double is a hundred times slower.
  bool has_finite_values_ = false;
  std::array<Real, 2> low_{};  // of the real and the imaginary part
  std::array<Real, 2> high_{};
  Real least_magnitude_ = 0;
  std::vector<Element> apart_;
};

}  // namespace stridefuzz
