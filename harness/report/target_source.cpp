#include "harness/report/target_source.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <regex>

#include "harness/program/op_table.h"
#include "harness/program/python_spelling.h"
#include "harness/program/usage.h"
#include "harness/report/program_source.h"

namespace stridefuzz {
namespace {

std::string public_name(const Op& op, ScriptForm form) {
  const std::string name(op.base_name());
  if (form == ScriptForm::Functional) return "torch.nn.functional." + name;
  const std::string package = name.substr(0, name.find('_'));
  const bool is_packaged = package == "linalg" || package == "special" || package == "fft";
  if (is_packaged) return fmt::format("torch.{}.{}", package, name.substr(package.size() + 1));
  return (name.ends_with('_') && !name.starts_with('_') ? "torch.Tensor." : "torch.") + name;
}

// Inside a script a recipe's docstring reads better as a comment, and torch is imported already.
std::string as_part_of_script(const std::string& recipe) {
  std::string text = std::regex_replace("\n" + recipe, std::regex("\n\"\"\"(.*)\"\"\"\n\n"), "\n# $1\n");
  text = std::regex_replace(text, std::regex("\nimport torch\n"), "\n");
  return std::regex_replace(text, std::regex("\n{4,}"), "\n\n\n").substr(1);
}

// With settings, export takes more than one line.
bool needs_recipe(const Target& target, const Task& task) {
  const Program& program = task.turns.front().program;
  return !python_settings(program, target.settings).empty() || !task.held.empty();
}

std::string joined(std::span<const std::string> inputs, std::string_view suffix = "") {
  return inputs.empty() ? "" : fmt::format("{}{}", fmt::join(inputs, std::string(suffix) + ", "), suffix);
}

// One example shows most of what a batch does. With none, a sum over the batch gives the sizes of one.
std::string calling_vmap(const Program& program, std::span<const std::string> inputs, bool returns_bare) {
  const bool is_empty = setting_of(program, setting::kExamples) == "0";
  const std::string_view in_dims = setting_of(program, setting::kInDims);
  std::vector<std::string> given;
  std::vector<std::string_view> dims;
  for (const std::string& input : inputs) {
    const bool is_fixed = (in_dims == "first-unbatched" && &input == &inputs.front()) ||
                          (in_dims == "last-unbatched" && &input == &inputs.back());
    given.push_back(input + (is_fixed ? "" : is_empty ? "[None][:0]" : "[None]"));
    dims.emplace_back(is_fixed ? "None" : "0");
  }
  const std::string options =
      std::ranges::count(dims, "None") == 0 ? "" : fmt::format(", in_dims=({},)", fmt::join(dims, ", "));
  // vmap insists on a result.
  const bool returns = !program.returned.empty() || returns_last_results(program);
  const std::string call =
      fmt::format("torch.vmap({}{})({})", returns ? "f" : "lambda *xs: f(*xs) or xs", options, joined(given));
  const char* example = is_empty ? ".sum(0).to(t.dtype)" : "[0]";
  if (returns_bare && !is_empty) return fmt::format("result = {}[0]\n", call);
  return returns_bare ? fmt::format("t = {}\nresult = t{}\n", call, example)
                      : fmt::format("result = [t{} for t in {}]\n", example, call);
}

// The first turn has the primals, and the second the tangents.
std::string calling_jvp(const Program& program, size_t turn, std::span<const std::string> inputs, bool returns_bare) {
  const std::string own = fmt::format("[{}]", joined(inputs));
  std::string tangents = turn == 0 ? "other_turn" : own;
  if (has_setting(program, setting::kTangents)) tangents = fmt::format("[t.contiguous() for t in {}]", tangents);
  const char* part = turn == 0 ? "primal" : "tangent";
  return fmt::format("with forward_ad.dual_level():\n    result = f(*map(forward_ad.make_dual, {}, {}))\n{}",
                     turn == 0 ? own : "other_turn", tangents,
                     returns_bare ? fmt::format("    result = forward_ad.unpack_dual(result).{}\n", part)
                     : program.returned.empty()
                         ? ""
                         : fmt::format("    result = [forward_ad.unpack_dual(t).{} for t in result]\n", part));
}

// As libtorch does it, which is not always what torch.func.functionalize does.
std::string calling_functionalized(std::span<const std::string> inputs, bool returns_bare) {
  return fmt::format(R"(wrapped = [torch._to_functional_tensor(t) for t in [{0}]]
torch._enable_functionalization(reapply_views=True)
result = f(*wrapped)
torch._disable_functionalization()
unwrap = lambda t: torch._sync(t) or torch._from_functional_tensor(t)
result = {1}
for own, now in zip([{0}], map(unwrap, wrapped)):
    if now is not own:
        own.copy_(now)
)",
                     joined(inputs), returns_bare ? "unwrap(result)" : "[unwrap(t) for t in result or []]");
}

// The device runs nothing until a tensor comes back.
std::string calling_on_device(const std::string& device, const Program& program, std::span<const std::string> inputs,
                              bool returns_bare) {
  const bool writes = count_writes(program) > 0;
  const std::string moved = joined(inputs, fmt::format(".to(\"{}\")", device));
  const std::string call = writes ? "f(*moved)" : fmt::format("f({})", moved);
  const std::string result = returns_bare ? fmt::format("result = {}.cpu()\n", call)
                                          : fmt::format("result = [t.cpu() for t in {} or []]\n", call);
  return writes ? fmt::format("moved = [{}]\n{}for own, there in zip([{}], moved):\n    own.copy_(there.cpu())\n",
                              moved, result, joined(inputs))
                : result;
}

}  // namespace

std::optional<std::string> call_source(const Call& call, const Names& names, ScriptForm form) {
  std::string text = python_call(call, names, {.as_people_write = form != ScriptForm::Aten});
  if (call.op->has_rule() || form == ScriptForm::Aten) return text;
  if (!is_atens(*call.op)) return std::nullopt;
  const std::string called = public_name(*call.op, form) + text.substr(python_op(*call.op).size());
  return std::regex_replace(called, std::regex(R"(^torch\.Tensor\.(\w+)\((\w+)(, |(?=\))))"), "$2.$1(");
}

std::string recipe_for_script(const Host& host, bool trains) {
  const Target& target = host.target;
  std::string recipe = host.is_libtorch && target.name == "functionalize" ? recipe_named("functional_tensors")
                                                                          : recipe_of(target, host.device);
  if (host.is_libtorch && !target.is_named_by_user()) recipe = recipe_named("cpp_meta_kernels") + "\n\n" + recipe;
  if (trains && recipe.find("\ndef gradients(") == std::string::npos)
    recipe += fmt::format("\n\n{}\n\n{}", recipe_named("layouts"), recipe_named("training"));
  return as_part_of_script(recipe);
}

std::string recipe_for_script(std::string_view name) { return as_part_of_script(recipe_named(name)); }

std::optional<TargetSource> wrapper_on(const Target& target, const Task& task, ScriptForm form) {
  const std::string& name = target.name;
  const std::string settings = python_settings(task.turns.front().program, target.settings);
  if (form == ScriptForm::Full) return {{fmt::format("prepare(f{}{})", task.marked ? ", marked=True" : "", settings)}};
  // Without fullgraph, a compiler that fails to trace the function falls back to eager.
  const char* whole = form == ScriptForm::Aten ? ", fullgraph=True" : "";
  const char* fixed = task.turns.size() > 1 && task.leaves.empty() ? ", dynamic=False" : "";
  if (name == "functionalize") return {{"torch.func.functionalize(f)"}};
  if (name == "inductor") return {{fmt::format("torch.compile(f{}{}{})", settings, whole, fixed)}};
  if (name == "inductor-dynamic")
    return {{fmt::format("torch.compile(f{}{})", task.marked ? "" : ", dynamic=True", whole)}};
  if (name == "aot-eager" || name.starts_with("compile:"))
    return {{fmt::format("torch.compile(f, backend=\"{}\"{}{})", target.argument, whole, fixed)}};
  // The eager back end shows no predicted layouts, but its tracing refuses the same programs.
  if (name == "symbolic")
    return {{fmt::format("torch.compile(f, backend=\"eager\"{}{})", task.marked ? "" : ", dynamic=True", whole)}};
  if (name == "export" && !needs_recipe(target, task))
    return {
        {.code = "module", .before = "module = type(\"M\", (torch.nn.Module,), {\"forward\": staticmethod(f)})()\n"}};
  if (name == "vmap") return {{"f"}};
  if (name == "jvp") return {{"f", "from torch.autograd import forward_ad\n"}};
  if (name == "xla") return {{"f", "import torch_xla\n"}};
  if (name == "lazy") return {{"f", "import torch._lazy.ts_backend\n", "torch._lazy.ts_backend.init()\n"}};
  if (name == "storage-hash") return std::nullopt;
  return {{fmt::format("prepare(f{})", settings), "", as_part_of_script(recipe_of(target)) + "\n\n"}};
}

std::string calling_on(const Host& host, ScriptForm form, const Task& task, size_t turn, const std::string& function,
                       std::span<const std::string> inputs, bool returns_bare) {
  const Target& target = host.target;
  const Program& program = task.turns[turn].program;
  const std::string given = joined(inputs);
  if (target.name == "functionalize" && host.is_libtorch && form == ScriptForm::Aten)
    return calling_functionalized(inputs, returns_bare);
  if (target.name == "vmap") return calling_vmap(program, inputs, returns_bare);
  if (target.name == "jvp") return calling_jvp(program, turn, inputs, returns_bare);
  if (target.name == "lazy" || target.name == "xla")
    return calling_on_device(target.name, program, inputs, returns_bare);
  if (target.name == "export" && !needs_recipe(target, task))
    return fmt::format("result = torch.export.export(module, ({0},)).run_decompositions().module()({0})\n", given);
  std::string text;
  for (const std::string& input : task.marked ? inputs : std::span<const std::string>{})
    text += fmt::format("torch._dynamo.mark_dynamic({0}, [d for d, n in enumerate({0}.shape) if n > 1])\n", input);
  return text + fmt::format("result = {}({})\n", function, given);
}

TargetSource block_on(const Host& host, ScriptForm form) {
  const Target& target = host.target;
  if (form == ScriptForm::Full || target.name == "eager" || target.name == "decomp") return {};
  if (!target.file.empty()) throw NoSuchScript{};
  if (target.name != "fake") {
    const bool needs_cpp_kernels = host.is_libtorch && target.name == "meta" && form == ScriptForm::Aten;
    return {fmt::format("with torch.device(\"{}\"):", target.argument), "",
            needs_cpp_kernels ? recipe_for_script("cpp_meta_kernels") : ""};
  }
  const std::string imports = "from torch._subclasses import FakeTensorMode\n";
  if (form != ScriptForm::Aten) return {"with FakeTensorMode():", imports};
  return {"with FakeTensorMode(), enable_python_dispatcher():",
          "from torch._dispatch.python import enable_python_dispatcher\n" + imports};
}

std::optional<TargetSource> decomposition_of(const Op& op, ScriptForm form) {
  if (form == ScriptForm::Functional) return std::nullopt;
  if (form == ScriptForm::Public) return {{fmt::format("torch._refs.{}", op.base_name())}};
  const std::string imports = "from torch._decomp import decomposition_table\n";
  if (op.has_rule() || !schema_of(op).has_tag("composite"))
    return {{fmt::format("decomposition_table[{}]", python_op(op)), imports}};
  // The op has no decomposition itself, but the ops that it calls do.
  return {{"decomposed", imports + "from torch.utils._python_dispatch import TorchDispatchMode\n",
           fmt::format(R"(class Decomposing(TorchDispatchMode):
    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        return decomposition_table.get(op, op)(*args, **(kwargs or {{}}))
def decomposed(*args, **kwargs):
    with Decomposing():
        return {}(*args, **kwargs)
)",
                       python_op(op))}};
}

}  // namespace stridefuzz
