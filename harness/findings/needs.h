// Finds out which of a minimized case's features it needs in order to fail.
#pragma once

#include <map>

#include "harness/findings/signature.h"
#include "harness/oracle/executor.h"

namespace stridefuzz {

struct Needs {
  Features features;
  // Nearby programs that have the needed marks and diverge in another way: mostly the same cause.
  std::map<Kind, Program> siblings;
};

// How the last call of a program diverges, if it does and no known signature explains it.
using KindOf = std::function<std::optional<Kind>(const Program&, const Features&)>;

// Tries neighbours that lack some feature: each one that fails all the same shows that feature to be needless.
Needs find_needs(const Program& minimized, Kind kind, Budget budget, int probes, const KindOf& probe);

}  // namespace stridefuzz
