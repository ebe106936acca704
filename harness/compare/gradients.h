// Judges autograd: the gradient of each view, back to its input, must be the scatter-add of its index map.
#pragma once

#include "harness/compare/lockstep.h"

namespace stridefuzz {

class GradientJudge final : public Judge {
 public:
  GradientJudge(std::unique_ptr<Session> session, Budget budget);

  Verdict check(const Program& program, Watcher& watcher) override;

 private:
  LockstepJudge forward_;
  Interpreter reference_;
};

}  // namespace stridefuzz
