#include "harness/trace/envelope.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace stridefuzz {
namespace {

// The widths that are added on each side. One ulp of a 16-bit float is coarse already.
Real widening_in(DType dtype) { return category(dtype) == Category::Floating && itemsize(dtype) <= 2 ? 2 : 4; }

// Beside a pole, another order of the arithmetic may give a value this many times smaller than any nudge does.
constexpr Real kReachOfAPole = 16;

}  // namespace

void Envelope::add(Element value) {
  if (!is_finite(value)) return add_apart(value);
  if (!std::exchange(has_finite_values_, true)) {
    low_ = high_ = {value.real(), value.imag()};
    least_magnitude_ = magnitude_of(value);
  }
  low_ = {std::min(low_[0], value.real()), std::min(low_[1], value.imag())};
  high_ = {std::max(high_[0], value.real()), std::max(high_[1], value.imag())};
  least_magnitude_ = std::min(least_magnitude_, magnitude_of(value));
}

void Envelope::add_apart(Element value) {
  if (std::ranges::none_of(apart_, [&](Element other) { return is_close(value, other, {}); })) apart_.push_back(value);
}

bool Envelope::contains(Element value, Tolerance tolerance) const {
  if (std::ranges::any_of(apart_, [&](Element other) { return is_close(value, other, tolerance); })) return true;
  if (!is_finite(value) || !has_finite_values()) return false;
  // The values on the two sides of a pole do not span the small numbers between them.
  if (std::ranges::any_of(apart_, is_infinite) && magnitude_of(value) * kReachOfAPole < least_magnitude_) return false;
  const Real margin = (widening_in(dtype_) * width()) + tolerance.atol + (tolerance.rtol * magnitude_of(value));
  // The range goes on to an infinity that the element takes, and to the other one if it changes its sign there.
  const auto reaches = [&](Real infinity, bool has_its_sign) {
    return std::ranges::count(apart_, Element(infinity)) > 0 ||
           (has_its_sign && std::ranges::count(apart_, Element(-infinity)) > 0);
  };
  return (low_[0] - margin <= value.real() || (!apart_.empty() && reaches(-INFINITY, low_[0] < 0))) &&
         (value.real() <= high_[0] + margin || (!apart_.empty() && reaches(INFINITY, high_[0] > 0))) &&
         low_[1] - margin <= value.imag() && value.imag() <= high_[1] + margin;
}

Real Envelope::width() const { return has_finite_values() ? std::max(high_[0] - low_[0], high_[1] - low_[1]) : 0; }

bool Envelope::is_noisy() const {
  const Real nudge = std::max(ulp_of(1, dtype_), ulp_of(1, DType::Float32));
  return width() > std::sqrt(nudge) * least_magnitude_;
}

}  // namespace stridefuzz
