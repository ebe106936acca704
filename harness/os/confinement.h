// Confines a process that runs a stranger's code, with Linux's namespaces and a filter of system calls.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "harness/os/child.h"

namespace stridefuzz {

// All that the process gets. No other file exists for it, and it has no network, no terminal and no rights of root.
struct Confinement {
  std::filesystem::path scratch;  // its working directory, which it may write
  std::vector<std::filesystem::path> readable;
  std::map<std::string, std::string> environment;
};

// Runs `body` in a child that has no descriptor but its channel and its output. Every process that it starts dies
// with it. If this machine cannot confine it, the child ends with the reason in its output, and `body` does not run.
std::unique_ptr<Child> confined_child(const Confinement& confinement, const std::function<void(Channel&)>& body);

// Empty if it can.
std::string why_this_machine_cannot_confine();

}  // namespace stridefuzz
