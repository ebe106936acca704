// The assertions of a reproducer, in Python. Each checks one aspect, against the reference or against another run.
#pragma once

#include <span>

#include "harness/report/target_source.h"
#include "harness/trace/about.h"
#include "harness/trace/kind.h"

namespace stridefuzz {

struct Check {
  Kind kind;
  Aspect aspect;
};

// An expression of the script, and the tensor that it should give.
struct Named {
  std::string name;
  Tensor tensor;
};

// That the subjects are as the reference has them. `others` are what they may share a storage with. Empty if the
// reference cannot say.
std::string assert_as_reference(Check check, std::span<const Named> subjects, std::span<const Named> others,
                                const Memory& memory);

// That `seen` is like `right`. In a short form, both may be lists if their elements are checked.
std::string assert_alike(Check check, const std::string& seen, const std::string& right, ScriptForm form);

std::string assert_inside_storage(const std::string& name);

std::string assert_apart(const std::string& name, std::span<const std::string> others);

}  // namespace stridefuzz
