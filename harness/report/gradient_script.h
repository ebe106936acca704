// The part of a reproducer that checks gradients: of views, of an op without a rule, or of compiled training.
#pragma once

#include "harness/report/script_run.h"

namespace stridefuzz {

std::string gradient_script(const Program& program, const ScriptRequest& request, std::string_view recipe,
                            std::string& imports);

}  // namespace stridefuzz
