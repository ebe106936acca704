// Random programs near a given one that end in the same op, and their features.
#pragma once

#include "harness/generate/mutator.h"
#include "harness/identify/features.h"

namespace stridefuzz {

class Neighbours {
 public:
  Neighbours(const Op& op, Budget budget);

  // Mostly a few edits away from `program`, sometimes an unrelated call. The sequence is always the same.
  Program next(const Program& program);

  // Of the last call. Nothing if that is another op, or if a declaration is invalid or a call is skipped.
  std::optional<Features> features(const Program& program);

 private:
  const Op& op_;
  Mutator mutator_;
  Random random_{0};
  Interpreter reference_;
};

}  // namespace stridefuzz
