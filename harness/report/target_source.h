// How a script makes a call in Python, in eager and on each target.
#pragma once

#include "harness/oracle/runner.h"
#include "harness/oracle/targets.h"
#include "harness/program/printer.h"

namespace stridefuzz {

inline int64_t count_writes(const Program& program) {
  return std::ranges::count_if(program.calls, [](const Call& call) { return call.op->written_param().has_value(); });
}

// In the order in which they are tried. The short forms spell an op as `torch.gelu`, `torch.nn.functional.gelu` and
// `torch.ops.aten.gelu.default`. The full one runs it as the worker does, with the target's recipe.
enum class ScriptForm : uint8_t { Public, Functional, Aten, Full };

inline constexpr std::string_view kScriptFormNames[] = {"public", "functional", "aten", "full"};

// Nothing for an op that can have no public name.
std::optional<std::string> call_source(const Call& call, const Names& names, ScriptForm form);

struct TargetSource {
  std::string code;
  std::string imports;
  std::string before;  // statements
};

// The target, in the host in which the finding showed.
struct Host {
  const Target& target;
  bool is_libtorch = false;
  std::string device;  // of --device
};

// All that the full form needs to run the program there.
std::string recipe_for_script(const Host& host, bool trains);

// One of python/stridefuzz/recipes, as a part of a script.
std::string recipe_for_script(std::string_view name);

// "torch.compile(f)", for a target that takes a function. Nothing if that takes more than a line or two.
std::optional<TargetSource> wrapper_on(const Target& target, const Task& task, ScriptForm form);

// The statements that call such a function on the inputs in this turn, and leave what it returns in `result`. For a
// transform, `other_turn` is the list of the inputs that another turn has.
std::string calling_on(const Host& host, ScriptForm form, const Task& task, size_t turn, const std::string& function,
                       std::span<const std::string> inputs, bool returns_bare);

// "with FakeTensorMode():", for a target that takes calls one by one. Its code is empty if they need no block.
TargetSource block_on(const Host& host, ScriptForm form);

// "torch._refs.roll"
std::optional<TargetSource> decomposition_of(const Op& op, ScriptForm form);

}  // namespace stridefuzz
