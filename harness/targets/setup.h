// A target, with where it runs.
#pragma once

#include "harness/compare/judge.h"
#include "harness/targets/targets.h"

namespace stridefuzz {

struct Setup {
  const Target* target = nullptr;
  std::vector<std::string> libraries;
  int hub_fd = -1;  // of the Python worker; without one, the target runs in the linked libtorch
  std::string release;

  bool in_python() const { return hub_fd >= 0; }
  std::string_view host() const { return in_python() ? "python" : "libtorch"; }

  // Fast enough to run every program that libFuzzer makes. The others get those that the reference picks.
  bool runs_in_callback() const {
    return !in_python() && (target->name == "eager" || target->style == Style::Gradients);
  }

  // Another target in the same PyTorch.
  Setup with(std::string_view name) const { return {&target_named(name), libraries, hub_fd, release}; }
};

// In libtorch, it loads the libraries into this process for good.
std::unique_ptr<Judge> start_target(const Setup& setup, Budget budget);

}  // namespace stridefuzz
