// Executes programs under autograd: the gradient of each view, back to its input, must be the scatter-add of its index
// map. The gradients of an op that has no rule must be those of its plain twin.
#pragma once

#include "harness/oracle/stepwise.h"

namespace stridefuzz {

class GradientExecutor final : public Executor {
 public:
  GradientExecutor(std::unique_ptr<Session> session, StartEager eager, Budget budget);
  Verdict check(const Program& program, Monitor& monitor) override;

 private:
  std::string_view check_by_twin(const Program& program, Monitor& monitor, Verdict& verdict);
  void check_apart(const Program& program, size_t first, Monitor& monitor, Verdict& verdict);

  StepwiseExecutor forward_;
  LazySession eager_;
  LazySession tracking_;
  StartEager start_eager_;
  std::optional<StepwiseExecutor> values_;
  Interpreter reference_;
};

}  // namespace stridefuzz
