// The bisect command: which releases of PyTorch have a finding.
#pragma once

#include "harness/campaign/run.h"

namespace stridefuzz {

struct BisectOptions {
  std::vector<std::string> pythons;  // all are tried
  std::string releases;              // or these, as few as it takes
};

ExitCode bisect(const RunOptions& options, const std::filesystem::path& path, const BisectOptions& bisecting);

}  // namespace stridefuzz
