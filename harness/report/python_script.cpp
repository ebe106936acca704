#include "harness/report/python_script.h"

#include <regex>

#include "harness/cases/spelling.h"
#include "harness/cases/usage.h"
#include "harness/os/embedded.h"
#include "harness/report/script_bodies.h"
#include "harness/report/short_script.h"
#include "harness/target/turns.h"
#include "harness/triage/finding.h"

namespace stridefuzz {
namespace {

std::string comment(std::string text) {
  std::replace_if(text.begin(), text.end(), [](char c) { return c < ' ' || c > '~'; }, ' ');
  text.erase(text.find_last_not_of(' ') + 1);
  return text.empty() ? "" : "# " + text + "\n";
}

// Inside a script a recipe's docstring reads better as a comment, and torch is imported already.
std::string as_part_of_script(std::string recipe) {
  const auto replace_all = [&](std::string_view from, std::string_view to) {
    for (size_t at = 0; (at = recipe.find(from, at)) != std::string::npos; at += to.size())
      recipe.replace(at, from.size(), to);
  };
  recipe.insert(0, "\n");
  for (size_t at = 0; (at = recipe.find("\n\"\"\"", at)) != std::string::npos;) {
    recipe.replace(at, 4, "\n# ");
    recipe.erase(recipe.find("\"\"\"\n\n", at), 4);
  }
  replace_all("\nimport torch\n", "\n");
  replace_all("\n\n\n\n", "\n\n\n");
  return recipe.substr(1);
}

}  // namespace

std::string full_script(const Case& reproduced, std::span<const std::string> libraries, bool as_people_write) {
  const Labels& labels = reproduced.labels;
  const Target& target = target_named(labels.target.empty() ? "eager" : labels.target);
  std::string recipe = recipe_of(target);
  if (labels.host == "libtorch" && target.name == "functionalize")
    recipe = embedded_file("python/stridefuzz/recipes/functional_tensors.py");
  if (labels.host == "libtorch" && !target.name.starts_with("device:"))
    recipe = fmt::format("{}\n\n{}", embedded_file("python/stridefuzz/recipes/cpp_meta_kernels.py"), recipe);
  const bool is_training = trains(reproduced.program, target);
  if (is_training) recipe += fmt::format("\n\n{}\n\n{}", recipe_named("layouts"), recipe_named("training"));
  recipe = as_part_of_script(recipe);
  const Op* last_op = reproduced.program.calls.empty() ? nullptr : reproduced.program.calls.back().op;
  ScriptText script(
      {recipe, as_people_write, has_setting(reproduced.program, setting::kAgain)},
      contract_for(reproduced.program, target),
      labels.signature.empty() ? std::nullopt : std::optional(parse_signature(labels.signature, last_op).kind));
  if (is_training && labels.batch.empty()) {
    write_training(script, reproduced.program, target);
  } else if (last_op != nullptr && !last_op->has_rule() && labels.batch.empty()) {
    write_twin(script, reproduced.program, target);
  } else if (target.style != Style::Whole) {
    write_stepwise(script, reproduced.program, target);
  } else {
    for (const Program& program : programs_of(reproduced)) {
      (program.calls.back().op->has_rule() ? write_whole : write_twin)(script, program, target);
    }
  }
  const std::string_view promise =
      labels.script == kNoScript ? "It did not show the bug when it was run; `stridefuzz replay` of the case does."
                                 : "Exits non-zero while PyTorch has this bug.";
  return fmt::format("# Written by stridefuzz. {}\n{}{}{}", promise, comment(labels.finding), comment(labels.observed),
                     script.finish(libraries));
}

std::string with_header(const std::string& body, std::span<const std::string> libraries, int64_t runs) {
  size_t end = 0;
  while (body.compare(end, 7, "import ") == 0 || body.compare(end, 5, "from ") == 0) end = body.find('\n', end) + 1;
  std::string calls = body.substr(end);
  if (runs > 1)
    calls = fmt::format("for _ in range({}):  # it fails only on some runs\n{}", runs,
                        std::regex_replace(calls, std::regex("(.+)"), "    $1"));
  return fmt::format("import torch\n{}{}\n{}", body.substr(0, end), loading(libraries), calls);
}

std::string reproducer(const Case& reproduced, std::span<const std::string> libraries) {
  const std::optional<ScriptForm> form = enum_named<ScriptForm>(kScriptFormNames, reproduced.labels.script);
  const std::string body = form ? short_script(reproduced, *form) : "";
  return body.empty() ? full_script(reproduced, libraries) : with_header(body, libraries, runs_for(reproduced.labels));
}

}  // namespace stridefuzz
