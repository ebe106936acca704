// PyTorch in a Python process.
#pragma once

#include <map>
#include <memory>

#include "harness/system/child.h"
#include "harness/system/scratch.h"
#include "harness/targets/runner.h"
#include "harness/targets/session.h"
#include "harness/targets/targets.h"

namespace stridefuzz {

// The worker's first process, which lives as long as this. Every session and runner is a fork of it.
class Hub {
 public:
  // Throws a TargetError that says why this Python cannot run the target.
  Hub(const std::string& python, const Target& target, std::span<const std::string> libraries);

  int fd() const { return inherited_.get(); }  // open in every child
  const std::string& release() const { return release_; }

 private:
  Scratch scratch_;
  std::optional<Child> child_;
  Descriptor inherited_;
  std::string release_;
};

// The pinned environment's if that is still there, or else the one on PATH.
std::string default_python();

// Throws an InputError if there is no such program.
std::string find_python(const std::string& given);

// Writes the worker's sources into the folder, and gives the command that runs one of them.
std::vector<std::string> python_command(const std::string& python, const std::filesystem::path& folder,
                                        std::string_view module);

// Keeps a compiler's files in the folder and its work on one core.
std::map<std::string, std::string> python_environment(const std::string& python, const std::filesystem::path& folder);

std::unique_ptr<Session> make_python_session(int hub_fd, const Target& target);
std::unique_ptr<Runner> make_python_runner(int hub_fd, const Target& target);

}  // namespace stridefuzz
