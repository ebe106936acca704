// The one writer of reproducers. It runs a program on a target, and asserts what the rule, the plain twin or eager
// says is right.
#pragma once

#include "harness/report/program_source.h"

namespace stridefuzz {

struct Request {
  Host host;
  ScriptForm form = ScriptForm::Full;
  bool is_control = false;  // it runs in eager, or on contiguous operands
  // Of the divergence. Only the full form can do without them.
  std::optional<Kind> kind;
  std::optional<About> about;
};

// Its imports come first. Throws NoSuchScript.
std::string write_script(std::span<const Program> programs, const Request& request);

}  // namespace stridefuzz
