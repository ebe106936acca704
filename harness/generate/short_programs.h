// Programs of a few calls, for targets that are slow or show only their end state.
#pragma once

#include "harness/generate/mutator.h"

namespace stridefuzz {

inline constexpr int kMostShortCalls = 4;

class ShortPrograms {
 public:
  explicit ShortPrograms(const OpPool& pool);

  // Calls that mostly work on each other's results, with views, writes and copies equally likely to follow one another.
  Program chain(uint64_t seed);

  // One call of a longer program, with the calls that lead to it or with inputs in their place.
  Program slice(const Program& program, uint64_t seed);

 private:
  // Returns enough for every call to matter, and by chance more.
  Program with_returns(Program program);

  std::array<OpPool, 3> by_class_;
  Random random_{0};
  Draft draft_{random_};
  Interpreter reference_{Budget::small(), Tracking::LayoutsOnly};
};

}  // namespace stridefuzz
