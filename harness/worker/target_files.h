// Asks Python about targets: what the files of --load declare, and which packages it lacks.
#pragma once

#include "harness/oracle/targets.h"
#include "harness/worker/python_process.h"

namespace stridefuzz {

// Adds the targets that these files declare, and takes those files out. Runs none of their code.
std::vector<const Target*> take_out_targets(std::vector<std::string>& files, const Python& python);

// Every target that is no pattern and whose packages this Python has.
std::vector<const Target*> installed_targets(const Python& python);

}  // namespace stridefuzz
