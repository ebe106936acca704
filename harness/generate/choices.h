// The decisions behind a call. Made at random they fuzz; made in every possible way they sweep.
#pragma once

#include <cstdint>
#include <span>

#include "reference/model/exact.h"

namespace stridefuzz {

class Choices {
 public:
  virtual ~Choices() = default;

  // One of `count` alternatives, from 0.
  virtual int64_t pick(int64_t count) = 0;

  // A number from `low` to `high`, both included. A narrow sweep takes only some.
  virtual int64_t between(int64_t low, int64_t high) = 0;

  // Whether to make this argument invalid. True at most once in a call.
  virtual bool stray() = 0;
  virtual bool has_strayed() const = 0;

  // Whether to leave the small scope, as for a huge number. Never in a sweep.
  virtual bool rarely(int64_t one_in) = 0;

  // In a sweep, the rest of this call stays valid.
  virtual void stay_valid() {}

  // Called after each argument.
  virtual void end_argument() {}

  bool flip() { return pick(2) == 1; }

  template <typename T>
  T one_of(std::initializer_list<T> items) {
    return items.begin()[pick(static_cast<int64_t>(items.size()))];
  }

  // `count` distinct numbers below `limit`, in any order. Unless `every_order`, a narrow sweep takes only some.
  Ints distinct(int64_t count, int64_t limit, bool every_order = false) {
    Ints left = first_integers(limit);
    Ints chosen;
    for (; count > 0 && !left.empty(); --count) {
      const int64_t position = every_order ? pick(length_of(left)) : between(0, length_of(left) - 1);
      chosen.push_back(left[position]);
      left.erase_at(position);
    }
    return chosen;
  }
};

}  // namespace stridefuzz
