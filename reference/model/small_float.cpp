#include "reference/model/small_float.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

namespace stridefuzz {
namespace {

using Specials = FloatFormat::Specials;

uint32_t sign_bit_of(DType real) { return itemsize(real) == 1 ? 0x80 : 0x8000; }

}  // namespace

FloatFormat format_of(DType dtype) {
  switch (part_dtype(dtype)) {
    case DType::Float8E4M3FN: return {3, -6, 448, Specials::NanLast};
    case DType::Float8E5M2: return {2, -14, 57344};
    case DType::Float8E4M3FNUZ: return {3, -7, 240, Specials::NanForMinusZero};
    case DType::Float8E5M2FNUZ: return {2, -15, 57344, Specials::NanForMinusZero};
    case DType::Float16: return {10, -14, 65504};
    case DType::BFloat16: return {7, -126, 0x1.fep127};
    case DType::Float32: return {23, -126, FLT_MAX};
    default: return {52, -1022, DBL_MAX};
  }
}

long double ulp_of(long double value, DType dtype) {
  const FloatFormat format = format_of(dtype);
  const int exponent = std::clamp(std::ilogb(static_cast<double>(value)), format.least_exponent, 1023);
  return std::ldexp(1.0, exponent - format.fraction_bits);
}

long double rounded(long double value, DType dtype) {
  if (!std::isfinite(value)) return value;
  const long double ulp = ulp_of(value, dtype);
  const long double nearest = std::rint(value / ulp) * ulp;
  return std::abs(nearest) <= format_of(dtype).largest ? nearest : nearest * INFINITY;
}

double small_float_value(uint32_t bits, DType real) {
  const FloatFormat format = format_of(real);
  const uint32_t sign = sign_bit_of(real);
  if (format.specials == Specials::NanForMinusZero && bits == sign) return NAN;
  const uint32_t one = 1U << format.fraction_bits;
  const uint32_t fraction = bits & (one - 1);
  const auto exponent = static_cast<int>((bits & (sign - 1)) >> format.fraction_bits);
  double magnitude = std::ldexp(fraction + (exponent > 0 ? one : 0),
                                std::max(exponent, 1) - 1 + format.least_exponent - format.fraction_bits);
  if (magnitude > format.largest) magnitude = fraction == 0 ? INFINITY : NAN;
  return (bits & sign) != 0 ? -magnitude : magnitude;
}

uint32_t small_float_bits(double value, DType real) {
  const FloatFormat format = format_of(real);
  const uint32_t sign = sign_bit_of(real);
  const bool has_minus_zero = format.specials != Specials::NanForMinusZero;
  if (std::isnan(value) || (std::isinf(value) && format.specials != Specials::Ieee))
    return has_minus_zero ? sign - 1 : sign;
  uint32_t bits = sign - (1U << format.fraction_bits);
  if (std::isfinite(value)) {
    // A normal number's leading one carries into the exponent.
    const int exponent = std::max(std::ilogb(value), format.least_exponent);
    bits = (static_cast<uint32_t>(exponent - format.least_exponent) << format.fraction_bits) +
           static_cast<uint32_t>(std::ldexp(std::abs(value), format.fraction_bits - exponent));
  }
  return std::signbit(value) && (has_minus_zero || bits != 0) ? bits | sign : bits;
}

}  // namespace stridefuzz
