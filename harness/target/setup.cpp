#include "harness/target/setup.h"

#include "harness/target/gradients.h"
#include "harness/target/whole.h"
#include "harness/target/worker.h"

namespace stridefuzz {

std::unique_ptr<Executor> executor_over(std::unique_ptr<Session> session, const Target& target, Budget budget) {
  if (target.style == Style::Gradients) return std::make_unique<GradientExecutor>(std::move(session), budget);
  return std::make_unique<StepwiseExecutor>(std::move(session), budget, target.contract);
}

std::unique_ptr<Executor> Setup::start(Budget budget) const {
  if (!in_python()) return start_linked(*this, budget);
  if (target->style == Style::Whole) return std::make_unique<WholeExecutor>(make_python_runner(*this), *target, budget);
  return executor_over(make_python_session(*this, budget), *target, budget);
}

}  // namespace stridefuzz
