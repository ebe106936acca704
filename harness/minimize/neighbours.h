// Random programs near a given one.
#pragma once

#include "harness/generate/mutator.h"

namespace stridefuzz {

class Neighbours {
 public:
  // Mostly a few edits away from `program`, sometimes an unrelated call of its last op. The sequence is always the
  // same.
  Program next(const Program& program) {
    if (random_.percent(25)) return mutator_.generate_one(*program.calls.back().op, random_.next());
    Program varied = program;
    for (int64_t edits = random_.between(1, 3); edits > 0 && !varied.calls.empty(); --edits)
      varied = mutator_.vary(varied, random_.next());
    return varied;
  }

 private:
  Mutator mutator_{all_callable_ops()};
  Random random_{0};
};

}  // namespace stridefuzz
