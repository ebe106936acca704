#include "harness/trace/values.h"

#include <fmt/format.h>

#include <cmath>
#include <cstring>

#include "reference/model/small_float.h"

namespace stridefuzz {
namespace {

template <typename T>
T word_at(const uint8_t* bytes) {
  T word;
  std::memcpy(&word, bytes, sizeof word);
  return word;
}

template <typename T>
void put_word(uint8_t* bytes, T word) {
  std::memcpy(bytes, &word, sizeof word);
}

Real real_at(const uint8_t* bytes, DType real) {
  switch (real) {
    case DType::Int8: return word_at<int8_t>(bytes);
    case DType::Int16: return word_at<int16_t>(bytes);
    case DType::Int32: return word_at<int32_t>(bytes);
    case DType::Int64: return word_at<int64_t>(bytes);
    case DType::UInt16: return word_at<uint16_t>(bytes);
    case DType::UInt32: return word_at<uint32_t>(bytes);
    case DType::UInt64: return word_at<uint64_t>(bytes);
    case DType::Float16:
    case DType::BFloat16: return small_float_value(word_at<uint16_t>(bytes), real);
    case DType::Float32: return word_at<float>(bytes);
    case DType::Float64: return word_at<double>(bytes);
    default: return is_float8(real) ? small_float_value(*bytes, real) : *bytes;
  }
}

void put_real(uint8_t* bytes, Real value, DType real) {
  if (real == DType::Float64) return put_word(bytes, static_cast<double>(value));
  if (real == DType::Float32) return put_word(bytes, static_cast<float>(value));
  const uint32_t bits = small_float_bits(static_cast<double>(rounded(value, real)), real);
  std::memcpy(bytes, &bits, itemsize(real));
}

}  // namespace

Values values_in(std::span<const uint8_t> bytes, DType dtype) {
  const DType real = part_dtype(dtype);
  Values values{dtype, std::vector<Element>(bytes.size() / itemsize(dtype))};
  const uint8_t* at = bytes.data();
  for (Element& element : values.elements) {
    element = {real_at(at, real), is_complex(dtype) ? real_at(at + itemsize(real), real) : 0};
    at += itemsize(dtype);
  }
  return values;
}

std::vector<uint8_t> bytes_of(const Values& values) {
  const DType real = part_dtype(values.dtype);
  std::vector<uint8_t> bytes(values.elements.size() * itemsize(values.dtype));
  uint8_t* at = bytes.data();
  for (const Element element : values.elements) {
    put_real(at, element.real(), real);
    if (is_complex(values.dtype)) put_real(at + itemsize(real), element.imag(), real);
    at += itemsize(values.dtype);
  }
  return bytes;
}

bool is_finite(Element element) { return std::isfinite(element.real()) && std::isfinite(element.imag()); }

bool is_nan(Element element) { return std::isnan(element.real()) || std::isnan(element.imag()); }

bool is_infinite(Element element) { return std::isinf(element.real()) || std::isinf(element.imag()); }

Real magnitude_of(Element element) { return element.imag() == 0 ? std::abs(element.real()) : std::abs(element); }

Real largest_finite(const Values& values) {
  Real largest = 0;
  for (const Element element : values.elements) {
    if (is_finite(element)) largest = std::max(largest, magnitude_of(element));
  }
  return largest;
}

std::string to_text(Element element, DType dtype) {
  if (category(dtype) < Category::Floating) return fmt::format("{:.0f}", element.real());
  const int digits = part_dtype(dtype) == DType::Float64 ? 17 : 7;
  const std::complex<double> value(element);
  return is_complex(dtype) ? fmt::format("{:.{}g}{:+.{}g}j", value.real(), digits, value.imag(), digits)
                           : fmt::format("{:.{}g}", value.real(), digits);
}

Tolerance tolerance_of(DType dtype) {
  switch (part_dtype(dtype)) {
    case DType::Float16: return {1e-3, 1e-5};
    case DType::BFloat16: return {1.6e-2, 1e-5};
    case DType::Float32: return {1.3e-6, 1e-5};
    case DType::Float64: return {1e-7, 1e-7};
    default: return {};
  }
}

Tolerance tolerance_for(const Values& right) {
  Tolerance tolerance = tolerance_of(right.dtype);
  const Real largest = largest_finite(right);
  if (tolerance.atol == 0 || largest == 0 || largest >= 1) return tolerance;
  // Subnormal numbers have lost digits, and but for float16's a kernel may flush them to zero.
  const Real subnormal = part_dtype(right.dtype) == DType::Float16
                             ? 16 * ulp_of(0, right.dtype)
                             : std::ldexp(1.0L, format_of(right.dtype).least_exponent);
  tolerance.atol = std::max(tolerance.atol * largest, subnormal);
  return tolerance;
}

bool is_close(Element seen, Element right, Tolerance tolerance) {
  if (seen == right) return true;
  if (is_finite(seen) && is_finite(right))
    return magnitude_of(seen - right) <= tolerance.atol + (tolerance.rtol * magnitude_of(right));
  if (is_nan(seen) || is_nan(right)) return is_nan(seen) && is_nan(right);
  const auto parts_are_close = [&](Real a, Real b) {
    return a == b || (std::isfinite(b) && std::abs(a - b) <= tolerance.atol + (tolerance.rtol * std::abs(b)));
  };
  return parts_are_close(seen.real(), right.real()) && parts_are_close(seen.imag(), right.imag());
}

std::optional<size_t> first_difference(const Values& seen, const Values& right) {
  if (seen.dtype != right.dtype || seen.elements.size() != right.elements.size()) return 0;
  const Tolerance tolerance = tolerance_for(right);
  for (size_t i = 0; i < right.elements.size(); ++i) {
    if (!is_close(seen.elements[i], right.elements[i], tolerance)) return i;
  }
  return std::nullopt;
}

}  // namespace stridefuzz
