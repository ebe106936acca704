#include "harness/trace/variation.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

namespace stridefuzz {
namespace {

// The standard's own distributions differ between libraries, and a verdict must not.
int64_t drawn_between(std::mt19937_64& random, int64_t low, int64_t high) {
  return low + static_cast<int64_t>(random() % static_cast<uint64_t>(high - low + 1));
}

// How far a number may move, in its own ulps.
Real most_ulps(DType dtype, Variation::Move move, int64_t terms) {
  const Real ulp = ulp_of(1, dtype);
  if (move == Variation::Move::Step) return std::max(4.0L, 0x1p-8L / ulp);
  if (move == Variation::Move::LongStep) return 0x1p-5L / ulp;
  // The error of a long sum grows with the root of its terms. Kernels add 16-bit numbers in float32.
  const Real in_float32 = std::max(4.0L, std::sqrt(static_cast<Real>(terms)));
  return std::ceil(in_float32 * ulp_of(1, DType::Float32) / ulp);
}

// A later operand of only 1 and -1 holds labels, as a loss takes them. With other numbers such an op computes nothing.
bool are_labels(const Values& values, size_t operand) {
  const auto ones = std::ranges::count(values.elements, Element(1));
  const auto minus_ones = std::ranges::count(values.elements, Element(-1));
  return operand > 0 && ones > 0 && minus_ones > 0 && ones + minus_ones == std::ssize(values.elements);
}

template <typename Change>
void change_parts(Values& values, Change change) {
  for (Element& element : values.elements) {
    element.real(change(element.real()));
    if (is_complex(values.dtype)) element.imag(change(element.imag()));
  }
}

}  // namespace

Values varied(Values values, const Variation& variation, size_t operand, int64_t terms) {
  if (variation.move == Variation::Move::Root) {
    const Real power = std::ldexp(1.0L, -static_cast<int>(variation.draw));
    change_parts(values, [&](Real part) { return std::copysign(std::pow(std::abs(part), power), part); });
  } else if (variation.move != Variation::Move::None && !are_labels(values, operand)) {
    std::mt19937_64 random((variation.draw << 16) + operand);
    auto most = static_cast<int64_t>(most_ulps(values.dtype, variation.move, terms));
    const Real tiny = ulp_of(0x1p-14, values.dtype);
    // Steps in all directions cancel in a long sum, and leave it as it was. Their mean must vary too.
    const bool is_to_one_side = variation.move == Variation::Move::LongStep && variation.draw % 3 == 0;
    if (is_to_one_side) most = drawn_between(random, most / 4, most);
    change_parts(values, [&](Real part) {
      const auto drawn = static_cast<Real>(variation.draw == 0 ? most : drawn_between(random, -most, most));
      const Real ulps = variation.sign * drawn;
      if (part == 0) return variation.move == Variation::Move::NudgeWithZeros ? ulps * tiny : part;
      if (!std::isfinite(part)) return part;
      const Real ulp = ulp_of(part, values.dtype);
      return part + (is_to_one_side ? variation.sign * std::abs(drawn) * ulp : ulps * std::copysign(ulp, part));
    });
  }
  if (variation.in_float64) values.dtype = is_complex(values.dtype) ? DType::Complex128 : DType::Float64;
  return values;
}

Values plain_values(Values values, size_t operand) {
  if (are_labels(values, operand)) return values;
  // The magnitudes lie on one side of 1, so a product cannot overflow in only one order of its factors.
  const Real largest = largest_finite(values);
  const Real least = largest < 2 ? 0 : 1;
  const Real most = largest < 2 ? 1 : std::min(std::floor(largest), 5.0L);
  std::vector<int64_t> ranks(values.elements.size() * (is_complex(values.dtype) ? 2 : 1));
  std::iota(ranks.begin(), ranks.end(), 0);
  std::mt19937_64 random(operand + 1);
  for (int64_t left = std::ssize(ranks); left > 1; --left)
    std::swap(ranks[left - 1], ranks[drawn_between(random, 0, left - 1)]);
  auto rank = ranks.begin();
  change_parts(values, [&](Real part) {
    // Uneven gaps keep sums of different elements from being equal.
    const Real share = (*rank++ + (static_cast<Real>(drawn_between(random, 300, 700)) / 1000)) / ranks.size();
    // Rounding and comparing jump at multiples of a half.
    Real halves = 0;
    const Real rest = std::modf(2 * (least + (share * (most - least))), &halves);
    const Real magnitude = rounded((halves + 0.15L + (0.7L * rest)) / 2, DType::Float32);
    return rounded(part < 0 ? -magnitude : magnitude, values.dtype);
  });
  return values;
}

}  // namespace stridefuzz
