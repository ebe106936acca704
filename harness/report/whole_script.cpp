// The reproducer for a target that runs a program as one function.
#include <fmt/ranges.h>

#include <utility>

#include "harness/report/script_bodies.h"
#include "harness/target/staging.h"

namespace stridefuzz {
namespace {

void check_state(ScriptText& script, const Program& program, const Names& names, const Interpreter& reference) {
  std::vector<std::pair<std::string, const Tensor*>> seen;
  // Otherwise the cells of the storages say all about the inputs.
  const bool changes_layouts = std::any_of(program.calls.begin(), program.calls.end(), [](const Call& call) {
    return call.op->family == Family::InPlaceLayout || call.op->find(Role::Out);
  });
  const auto check = [&](const std::string& what, const Tensor& tensor, bool is_result) {
    script.check_sizes(what, tensor);
    script.check_strides(what, tensor);
    if (is_result || changes_layouts) {
      script.check_bounds(what);
      script.check_values(what, tensor, reference.memory());
    }
    for (const auto& [other, earlier] : seen) {
      if (script.checks_aliasing_of(tensor) && (is_result || earlier->is_empty()))
        script.check_sharing(what, other, earlier->storage == tensor.storage);
    }
    if (is_result) seen.emplace_back(what, &tensor);
  };
  for (const auto& [ref, name] : names) {
    if (program.calls[ref.call].op == &input_op()) check(name, *reference.find(ref), false);
    if (program.calls[ref.call].op != &storage_op()) continue;
    const Tensor& over = *reference.find(ref);
    if (script.checks(Kind::Strides))
      script.line("expect(\"bytes in {0}\", {0}.untyped_storage().nbytes(), {1})", name, over.storage->nbytes);
    script.check_cells(name, over, reference.memory());
    seen.emplace_back(name, &over);
  }
  for (size_t i = 0; i < program.returned.size(); ++i)
    check(fmt::format("results[{}]", i), *reference.find(program.returned[i]), true);
}

void write_turn(ScriptText& script, const Program& program) {
  const Names names = python_names(program);
  Interpreter reference;
  std::vector<std::string> inputs;
  std::vector<std::string> declared;
  for (int32_t i = 0; std::cmp_less(i, program.calls.size()); ++i) {
    reference.step(program.calls[i]);
    if (!program.calls[i].op->is_declaration()) continue;
    script.declare(program.calls[i], {i, 0}, names, reference);
    declared.push_back(names.at({i, 0}));
    if (program.calls[i].op == &input_op()) inputs.push_back(declared.back());
  }
  const std::string call = fmt::format("prepared({})", fmt::join(inputs, ", "));
  const std::string run = "results = " + (program.returns_bare() ? "[" + call + "]" : call);
  const Outcome& outcome = reference.outcome(program.calls.size() - 1);
  if (outcome.status == Status::Refused) {
    script.line("try:\n    {}\nexcept Exception:\n    pass\nelse:", run);
    return script.line(
        "    raise SystemExit(f\"accepted, with sizes {{[list(r.shape) for r in results]}}; expected a refusal ({})\")",
        outcome.reason);
  }
  script.line("{}", run);
  if (script.spelling().defines("\ndef hashes(")) {
    script.line("hashed = {{pair for tensor in [{}, *results] for pair in hashes(tensor)}}", fmt::join(declared, ", "));
    script.line("expect(\"hashes of equal bytes\", len(hashed), len({{held for held, _ in hashed}}))");
    script.line("expect(\"hashes of unequal bytes\", len({{digest for _, digest in hashed}}), len(hashed))");
  }
  check_state(script, program, names, reference);
}

}  // namespace

void write_whole(ScriptText& script, const Program& program, const Target& target) {
  const Program staged = stage(program, target, Budget{}).program;
  if (staged.calls.empty()) return script.line("raise SystemExit(\"this target can run none of the calls\")");
  for (const Task& task : tasks_for(staged, target, Budget{})) {
    // As in the worker, each has a function of its own, and PyTorch's caches live on.
    script.line("{}{}\n", task.marked ? "\n\n" : "", python_function(task.turns.front().program, script.spelling()));
    script.line("prepared = prepare(f{})", task.marked ? ", marked=True" : "");
    for (const Turn& turn : task.turns) write_turn(script, turn.program);
  }
}

}  // namespace stridefuzz
