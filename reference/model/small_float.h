// The floats of 8 and 16 bits, which C++ has no types for.
#pragma once

#include <cstdint>

#include "reference/model/dtype.h"

namespace stridefuzz {

struct FloatFormat {
  // What the bits that are no ordinary number stand for.
  enum class Specials : uint8_t {
    Ieee,     // the greatest exponent holds the infinities and NaN
    NanLast,  // there is no infinity, and all ones are NaN
    NanForMinusZero,
  };

  int fraction_bits;
  int least_exponent;  // of a normal number
  double largest;
  Specials specials = Specials::Ieee;
};

// Of a floating dtype, or of the parts of a complex one.
FloatFormat format_of(DType dtype);

// In a floating dtype: the distance between the numbers around `value`, and the nearest number or infinity.
long double ulp_of(long double value, DType dtype);
long double rounded(long double value, DType dtype);

double small_float_value(uint32_t bits, DType real);
// The value must be NaN, an infinity or a number that the dtype holds. In a dtype without them, an infinity is NaN.
uint32_t small_float_bits(double value, DType real);

}  // namespace stridefuzz
