// Starts a module of the Python package in a process of its own.
#pragma once

#include <memory>
#include <span>

#include "harness/os/child.h"
#include "harness/os/scratch.h"

namespace stridefuzz {

// Whose code and cases a Python is given.
enum class Code : uint8_t {
  Users,
  Reports,         // a bug report's, so the process is confined
  TrustedReports,  // likewise, with --trust
};

struct Python {
  std::string executable;
  Code code = Code::Users;

  bool operator==(const Python&) const = default;
  bool operator<(const Python& other) const {
    return std::tie(executable, code) < std::tie(other.executable, other.code);
  }
};

// The one that STRIDEFUZZ_PYTHON names, as a wheel's commands do; or the build's if that is still there; or the one on
// PATH.
std::string default_python();

// Throws an InputError if there is no such program.
std::string find_python(const std::string& given, std::string_view option = "--python");

// Throws a TargetError that says why not, and names --trust.
void require_that_reports_can_be_confined();

class PythonProcess {
 public:
  struct Needs {
    std::span<const std::string> files;  // that it reads, if it is confined
    bool compiles = false;               // with Inductor
    bool builds_plugin = false;          // so it gets the plug-in's sources, and the user's own choice of compiler
    bool only_cpu = false;
  };

  // The module gets the descriptor of the channel as its argument.
  PythonProcess(const Python& python, std::string_view module, Needs needs);

  Child& child() const { return *child_; }
  // Holds the package, and a compiler's files.
  const std::filesystem::path& folder() const { return scratch_.path(); }

 private:
  Scratch scratch_;
  std::unique_ptr<Child> child_;
};

}  // namespace stridefuzz
