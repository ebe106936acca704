// How often a program diverges, if it does so only on some runs, as with a race.
#pragma once

#include "harness/program/case.h"
#include "harness/trace/kind.h"

namespace stridefuzz {

// Wrong values and crashes, which a race can bring about.
inline bool may_come_and_go(Kind kind) { return kind <= Kind::Shape && kind != Kind::Hang; }

struct Rate {
  int64_t hits = 0;
  int64_t runs = 0;

  bool is_intermittent() const { return 0 < hits && hits < runs; }
  // Enough to see it almost surely, even if the rate has been measured at twice what it is.
  int64_t runs_to_show() const;
};

// "3 of 100 runs", as in a case's label.
std::string to_text(Rate rate);

// How often to run a case: once, unless it has a rate. Throws an InputError for a damaged label.
int64_t runs_for(const Labels& labels);

}  // namespace stridefuzz
