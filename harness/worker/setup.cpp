#include "harness/worker/setup.h"

#include "harness/oracle/gradients.h"
#include "harness/oracle/whole.h"
#include "harness/worker/libtorch.h"
#include "harness/worker/worker.h"

namespace stridefuzz {
namespace {

std::unique_ptr<Session> session_for(const Setup& setup, Budget budget) {
  return setup.in_python() ? make_python_session(setup, budget)
                           : make_libtorch_session(budget, setup.target->argument, setup.fill);
}

std::unique_ptr<Runner> runner_for(const Setup& setup, Budget budget) {
  return setup.in_python() ? make_python_runner(setup, budget)
                           : make_libtorch_runner(setup.target->name, budget, setup.fill);
}

}  // namespace

std::unique_ptr<Executor> Setup::start(Budget budget) const {
  if (!in_python()) load_into_libtorch(libraries);
  Setup plain = *this;
  plain.target = &target_named("eager");
  plain.lines = nullptr;
  const StartEager eager = [plain, budget] { return session_for(plain, budget); };
  if (target->style == Style::Whole) {
    const StartEagerRunner eager_runner = [plain, budget] { return runner_for(plain, budget); };
    return std::make_unique<WholeExecutor>(runner_for(*this, budget), eager, eager_runner, *target, budget);
  }
  if (target->style == Style::Gradients)
    return std::make_unique<GradientExecutor>(session_for(*this, budget), eager, budget);
  return std::make_unique<StepwiseExecutor>(session_for(*this, budget), eager, budget, target->contract);
}

}  // namespace stridefuzz
