// Runs calls on libtorch's tensors: as they are, functionalized, or lazy.
#pragma once

#include "harness/worker/plugin.h"

namespace stridefuzz::plugin {

Stepper* new_stepper();

}  // namespace stridefuzz::plugin
