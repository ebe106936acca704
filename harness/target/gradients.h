// Executes programs under autograd: the gradient of each view, back to its input, must be the scatter-add of its index
// map.
#pragma once

#include "harness/target/stepwise.h"

namespace stridefuzz {

class GradientExecutor final : public Executor {
 public:
  GradientExecutor(std::unique_ptr<Session> session, Budget budget);
  Verdict check(const Program& program, Monitor& monitor) override;

 private:
  StepwiseExecutor forward_;
  Interpreter reference_;
};

}  // namespace stridefuzz
