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

}  // namespace

std::unique_ptr<Executor> Setup::start(Budget budget) const {
  if (!in_python()) load_into_libtorch(libraries);
  Setup plain = *this;
  plain.target = &target_named("eager");
  plain.lines = nullptr;
  const StartEager eager = [plain, budget] { return session_for(plain, budget); };
  if (target->style == Style::Whole) {
    return std::make_unique<WholeExecutor>(
        in_python() ? make_python_runner(*this) : make_libtorch_runner(target->name, budget, fill), eager, *target,
        budget);
  }
  if (target->style == Style::Gradients)
    return std::make_unique<GradientExecutor>(session_for(*this, budget), eager, budget);
  return std::make_unique<StepwiseExecutor>(session_for(*this, budget), eager, budget, target->contract);
}

}  // namespace stridefuzz
