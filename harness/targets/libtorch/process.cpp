// What concerns libtorch in the process as a whole.
#include <dlfcn.h>
#include <torch/version.h>

#include "harness/cases/case.h"
#include "harness/targets/libtorch/libtorch.h"

namespace stridefuzz {

std::string libtorch_version() { return TORCH_VERSION; }

void load_kernel_library(const std::string& path) {
  if (dlopen(path.c_str(), RTLD_NOW | RTLD_GLOBAL) == nullptr)
    throw InputError(std::string("cannot load ") + dlerror());
}

}  // namespace stridefuzz
