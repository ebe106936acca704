// Calls as Python source, for the worker and for reproducers alike.
#pragma once

#include "harness/program/printer.h"
#include "harness/program/usage.h"

namespace stridefuzz {

struct Spelling {
  // What the target's recipe defines is used: DEVICE, and `call` to run an op.
  std::string_view recipe;
  // x.unfold(0, 1, 2) in place of aten.unfold.default(x, 0, 1, 2). PyTorch does not always treat them alike.
  bool as_people_write = false;

  // The recipe's `call_again` takes the place of its `call`.
  bool again = false;

  // In a list of sizes, each of these numbers is spelt as the size that it stands for.
  std::map<int64_t, std::string> sizes;

  bool defines(std::string_view start) const { return recipe.find(start) != std::string_view::npos; }
};

bool is_tensor_method(const Op& op);

std::string python_number(const Scalar& scalar);

// "aten.gelu.out", "torch.ops.mylib.scale.default"
std::string python_op(const Op& op);

// Each name stands for a tensor; a storage's, for an empty tensor over it.
std::string python_call(const Call& call, const Names& names, const Spelling& spelling);

// The keyword arguments that the program's settings among these make, each after a comma.
std::string python_settings(const Program& program, std::span<const Setting> settings);

// How many results a call without a rule has is known only when it has run. So if such a call is the last, and the
// program names nothing to return, it returns them all.
inline bool returns_last_results(const Program& program) {
  return program.returned.empty() && !program.calls.back().op->has_rule();
}

// `def f(inputs…)`, in the public spelling if the program's settings ask for that.
std::string python_function(const Program& program, Spelling spelling);

// As names_for, with a name for every declaration.
Names python_names(const Program& program);

}  // namespace stridefuzz
