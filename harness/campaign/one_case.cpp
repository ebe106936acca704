#include "harness/campaign/one_case.h"

#include <fmt/format.h>

#include "harness/campaign/target_run.h"
#include "harness/campaign/write_up.h"
#include "harness/oracle/staging.h"
#include "harness/program/case_files.h"
#include "harness/report/cpp_program.h"
#include "harness/report/explanation.h"
#include "harness/report/reproducer.h"

namespace stridefuzz {
namespace {

namespace fs = std::filesystem;

bool wants_colour() {
  const char* refused = std::getenv("NO_COLOR");
  return is_terminal(STDOUT_FILENO) && (refused == nullptr || *refused == '\0');
}

}  // namespace

ExitCode explain(const RunOptions& options, const fs::path& path) {
  Run run("explain", options);
  const Case loaded = load_one_case(path);
  bool diverged = false;
  bool judged = true;
  for (const Target* target : run.targets_for(loaded.labels)) {
    TargetRun own(run, *target, Budget{}, run.python_for(loaded.labels, *target));
    Case shown = loaded;
    Tally counted{};
    Verdict shows = own.check(loaded, counted);
    shows.give_results(shown.program);
    if (target->style == Style::Whole) {
      const Staged staged = stage(shown.program, *target, Budget{});
      for (const auto& excuse : staged.excuses)
        run.console().line(fmt::format("left out: {}: {}", excuse.first->name, excuse.second));
      if (!staged.program.calls.empty())
        shown.program = tasks_for(staged.program, *target, Budget{}).front().turns.front().program;
      if (shown.program.calls != loaded.program.calls) shown.names.clear();
      shown.expectations.clear();
    }
    for (Divergence& divergence : shows.divergences) {
      if (target->style == Style::Whole) divergence.position = shown.program.calls.size() - 1;
    }
    run.console().coloured_line(explanation(shown, own.sandboxes().observe(loaded.program), shows, {wants_colour()}));
    const std::optional<Divergence> verdict = shows.worst(target->contract);
    std::string outcome = verdict ? fmt::format("diverges [{}]", name_of(verdict->kind)) : "agrees";
    const std::string why_not = verdict ? "" : why_not_judged({&shows, 1}, counted);
    if (!why_not.empty()) outcome = "could not be judged: " + why_not;
    run.console().line(fmt::format("{} on PyTorch {} {}", target->name, own.setup().release, outcome));
    diverged = diverged || verdict;
    judged = judged && why_not.empty();
  }
  if (diverged) return kNewError;
  return judged ? kNothingNew : kCouldNotRun;
}

ExitCode export_case(const RunOptions& options, const fs::path& path, std::string_view language) {
  Run run("export", options);
  run.console().leave_stdout_alone();
  Case loaded = load_one_case(path);
  const std::vector<const Target*> targets = run.targets_for(loaded.labels);
  if (targets.size() > 1) throw InputError("export: expected one --target");
  const Target& target = *targets.front();
  if (language == "cpp") {
    fmt::print("{}", cpp_program(loaded, target, run.options().libraries));
    return kNothingNew;
  }
  TargetRun own(run, target, Budget{}, run.python(loaded.labels));
  // The script checks the last call, and what the divergence is about.
  Tally counted{};
  const Verdict verdict = own.check(loaded, counted);
  if (const std::optional<Divergence> worst = verdict.worst(target.contract)) {
    Verdict of_call = verdict;
    of_call.divergences = verdict.at(worst->position);
    const Hit hit = hits_of(loaded.program, of_call, target, Budget{}).front();
    loaded.labels = {.finding = loaded.labels.finding,
                     .signature = to_text(signature_of(symptom_of_case(hit.program, hit.worst(), target), target.name)),
                     .observed = worst->detail,
                     .about = to_text(worst->about()),
                     .rate = loaded.labels.rate};
    if (target.style != Style::Whole || has_unruled_op(hit.program)) loaded.program = hit.program;
  }
  loaded.labels.target = target.name;
  loaded.labels.device = own.setup().device;
  loaded.labels.script.clear();
  if (verdict.diverges()) loaded.labels.script = script_that_shows(loaded, own.setup(), options.timeout_seconds);
  fmt::print("{}", reproducer(loaded, run.options().libraries));
  return kNothingNew;
}

}  // namespace stridefuzz
