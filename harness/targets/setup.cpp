#include "harness/targets/setup.h"

#include "harness/compare/gradients.h"
#include "harness/compare/whole.h"
#include "harness/targets/libtorch/libtorch.h"
#include "harness/targets/python/python.h"

namespace stridefuzz {

std::unique_ptr<Judge> start_target(const Setup& setup, Budget budget) {
  const Target& target = *setup.target;
  if (!setup.in_python()) {
    for (const std::string& library : setup.libraries) load_kernel_library(library);
  }
  if (target.style == Style::Gradients) return std::make_unique<GradientJudge>(make_libtorch_session(budget), budget);
  if (target.style == Style::Whole) {
    return std::make_unique<WholeJudge>(
        setup.in_python() ? make_python_runner(setup.hub_fd, target) : make_libtorch_runner(target.name, budget),
        target, budget);
  }
  return std::make_unique<LockstepJudge>(
      setup.in_python() ? make_python_session(setup.hub_fd, target) : make_libtorch_session(budget, target.argument),
      budget, target.contract);
}

}  // namespace stridefuzz
