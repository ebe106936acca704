// What concerns libtorch in the process as a whole.
#include <dlfcn.h>
#include <torch/version.h>

#include "harness/cases/case.h"
#include "harness/libtorch/libtorch.h"
#include "harness/target/whole.h"

namespace stridefuzz {

std::string libtorch_version() { return TORCH_VERSION; }

std::unique_ptr<Executor> start_in_libtorch(const Setup& setup, Budget budget) {
  for (const std::string& library : setup.libraries) {
    if (dlopen(library.c_str(), RTLD_NOW | RTLD_GLOBAL) == nullptr)
      throw InputError(std::string("cannot load ") + dlerror());
  }
  const Target& target = *setup.target;
  if (target.style == Style::Whole)
    return std::make_unique<WholeExecutor>(make_libtorch_runner(target.name, budget, setup.fill), target, budget);
  return executor_over(make_libtorch_session(budget, target.argument, setup.fill), target, budget);
}

}  // namespace stridefuzz
