// Makes a target of what its file declares.
#pragma once

#include <nlohmann/json.hpp>

#include "harness/oracle/targets.h"

namespace stridefuzz {

// `described` comes from python/stridefuzz/declarations.py, and must outlive the target. Its `layers` are only those
// that it names. Throws an InputError that has the file and the line.
Target declared_target(const nlohmann::json& described);

}  // namespace stridefuzz
