// Integer arithmetic that never wraps: a result that does not fit becomes kOverflow, and stays so.
#pragma once

#include <cstdint>
#include <limits>

#include "reference/model/small_vector.h"

namespace stridefuzz {

using Ints = SmallVector<int64_t, 6>;

inline constexpr int64_t kInt64Max = std::numeric_limits<int64_t>::max();
inline constexpr int64_t kInt64Min = std::numeric_limits<int64_t>::min();
inline constexpr int64_t kOverflow = kInt64Min;

inline int64_t exact_add(int64_t a, int64_t b) {
  int64_t sum = 0;
  return a == kOverflow || b == kOverflow || __builtin_add_overflow(a, b, &sum) ? kOverflow : sum;
}

inline int64_t exact_mul(int64_t a, int64_t b) {
  if (a == 0 || b == 0) return 0;
  int64_t product = 0;
  return a == kOverflow || b == kOverflow || __builtin_mul_overflow(a, b, &product) ? kOverflow : product;
}

inline int64_t exact_product(const Ints& factors) {
  int64_t product = 1;
  for (const int64_t factor : factors) product = exact_mul(product, factor);
  return product;
}

// For a >= 0 and b > 0.
inline int64_t ceil_div(int64_t a, int64_t b) { return a == 0 ? 0 : ((a - 1) / b) + 1; }

inline int64_t length_of(const Ints& list) { return static_cast<int64_t>(list.size()); }

// 0, 1, ..., count - 1.
inline Ints first_integers(int64_t count) {
  Ints result;
  for (int64_t i = 0; i < count; ++i) result.push_back(i);
  return result;
}

}  // namespace stridefuzz
