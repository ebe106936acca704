// The elements of a tensor as numbers, and when two of them are close.
#pragma once

#include <complex>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "reference/model/small_float.h"

namespace stridefuzz {

// It holds any element of any dtype exactly, NaN and the infinities too.
using Real = long double;
using Element = std::complex<Real>;
static_assert(std::numeric_limits<Real>::digits >= 64, "every bit of an int64 is compared");

struct Values {
  DType dtype = DType::Float32;
  std::vector<Element> elements;

  bool is_floating() const { return category(dtype) >= Category::Floating; }
};

Values values_in(std::span<const uint8_t> bytes, DType dtype);
// Of a floating dtype. Each element is rounded to it.
std::vector<uint8_t> bytes_of(const Values& values);

bool is_finite(Element element);
bool is_nan(Element element);
bool is_infinite(Element element);
Real magnitude_of(Element element);
// 0 if no element is finite.
Real largest_finite(const Values& values);

std::string to_text(Element element, DType dtype);

struct Tolerance {
  Real rtol = 0;
  Real atol = 0;
};

// That of torch.testing.assert_close. It is 0 for integers, bools and float8.
Tolerance tolerance_of(DType dtype);
// The same, but atol shrinks with a tensor whose elements are all below 1. Otherwise any tiny values would be close.
Tolerance tolerance_for(const Values& right);

// NaN, +inf and -inf are each close only to itself. A complex number is NaN if either part is.
bool is_close(Element seen, Element right, Tolerance tolerance);

// The first element that is not close. It is 0 if the two differ in dtype or in length.
std::optional<size_t> first_difference(const Values& seen, const Values& right);

}  // namespace stridefuzz
