#include "harness/campaign/repro.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <deque>

#include "harness/campaign/target_run.h"
#include "harness/generate/inline_operands.h"
#include "harness/oracle/staging.h"
#include "harness/os/files.h"
#include "harness/os/interrupt.h"
#include "harness/os/watchdog.h"
#include "harness/program/expectations.h"
#include "harness/program/printer.h"
#include "harness/program/usage.h"
#include "harness/worker/report_recorder.h"

namespace stridefuzz {
namespace {

// A report may take this many times as long as a small program.
constexpr double kReportPatience = 15;
constexpr std::string_view kDefinitions = "definitions.py";

std::string read_report(const std::filesystem::path& path) {
  try {
    const std::string text = read_file(path == "-" ? "/dev/stdin" : path, kMaxCaseBytes + 1);
    if (text.size() > kMaxCaseBytes)
      throw InputError(fmt::format("{}: expected a report of at most {} MiB", path.string(), kMaxCaseBytes >> 20));
    return text;
  } catch (const std::system_error& error) {
    throw InputError(error.what());
  }
}

// The ways in which a case may have to run in order to show what the report does.
std::vector<Program> ways_to_run(const Program& program, const Target& target, const Recording& recording) {
  const std::optional<ReportsSymptom>& symptom = recording.symptom;
  std::vector<Program> ways{program};
  // Each of these is tried by itself, after the usual ways.
  const auto add_each = [&](const Program& usual, std::string_view key) {
    for (const std::string_view value : std::span(setting_named(key)->values).subspan(1)) {
      Program way = usual;
      set_setting(way, key, value);
      if (target.has(key) && !stage(way, target, Budget{}).program.calls.empty()) ways.push_back(std::move(way));
    }
  };
  Program training = program;
  set_setting(training, setting::kBackward, "contiguous");
  const auto vary = [&](std::string_view key, std::span<const std::string_view> values) {
    for (const Program& way : target.has(key) ? ways : std::vector<Program>{}) {
      for (const std::string_view value : values) set_setting(ways.emplace_back(way), *setting_named(key), value);
    }
  };
  const auto others = [](std::string_view key) { return std::span(setting_named(key)->values).subspan(1); };
  if (symptom && symptom->of_derivative) {
    vary(setting::kBackward, others(setting::kBackward));
    if (ways.size() > 1) ways.erase(ways.begin());
    add_each(training, setting::kBetween);
    add_each(program, setting::kComposed);
    return ways;
  }
  // The reporter's machine may have had other vector instructions, or none.
  if (!has_setting(program, setting::kOptions))
    vary(setting::kOptions, std::array<std::string_view, 1>{"cpp.simdlen=1"});
  if (!symptom) return ways;
  vary(setting::kSpelling, others(setting::kSpelling));
  vary(setting::kInDims, others(setting::kInDims));
  vary(setting::kOutDim, others(setting::kOutDim));
  if (recording.has_derivative) add_each(training, setting::kBetween);
  for (const std::string_view key : {setting::kSizes, setting::kExample, setting::kInputs, setting::kAgain})
    add_each(program, key);
  return ways;
}

// Strides are not compared after a call without a rule, so the last call is taken out to have its own compared.
std::optional<Program> last_call_alone(Program program, const Verdict& in_eager) {
  if (!has_unruled_op(program) || !program.calls.back().op->has_rule()) return std::nullopt;
  in_eager.give_results(program);
  std::optional<Program> alone = inline_operands(program, Budget{}, /*keep_values=*/false);
  if (!alone) return std::nullopt;
  alone->usage = program.usage;
  alone->returned = {{static_cast<int32_t>(alone->calls.size() - 1), 0}};
  return alone;
}

class Reproduction {
 public:
  Reproduction(Run& run, const Recording& recording)
      : run_(run), recording_(recording), unchecked_(run.summary().unchecked = recording.unchecked) {}

  Run::Answer judge() {
    for (const RecordedProgram& program : recording_.programs) {
      if (is_too_slow_) break;
      try {
        if (diverges(program)) return answer_;
      } catch (const CaseError& error) {
        if (!is_compared_already(program))
          leave_unchecked(program, fmt::format("no case can hold it: {}", error.what()));
      } catch (const TargetError& error) {
        if (!recording_.symptom || interrupted()) throw;
        run_.console().warning(error.what());
        break;
      }
    }
    if (const std::optional<ReportsSymptom>& symptom = recording_.symptom) {
      verdict(kNewError,
              fmt::format("on PyTorch {}, {}{}.\nin the report: {}\nno case shows it, so nothing is minimized",
                          recording_.release, symptom->subject,
                          symptom->kind ? fmt::format(" [{}]", name_of(*symptom->kind)) : "", symptom->observed));
      return answer_;
    }
    if (!recording_.unreadable.empty()) throw InputError(recording_.unreadable);
    explain_agreement();
    return answer_;
  }

  void close() {
    for (TargetRun& own : targets_) own.close();
  }

 private:
  // A compile costs seconds, and is needed only for a case, not for the verdict.
  static constexpr int kMostCompiles = 24;
  // Minimizing runs a case hundreds of times, which is not worth the wait once the report has shown its symptom.
  static constexpr double kMostSecondsForACase = 15;

  TargetRun& run_of(const Target& target) {
    const auto open = std::ranges::find(targets_, &target, [](const TargetRun& own) { return own.setup().target; });
    return open != targets_.end() ? *open : targets_.emplace_back(run_, target, Budget{});
  }

  bool is_compared_already(const RecordedProgram& program) const {
    return program.is_compiled && run_.options().targets.empty();
  }

  void leave_unchecked(const RecordedProgram& program, const std::string& reason) {
    const std::string text = program.op.empty() ? reason : program.op + ": " + reason;
    if (std::ranges::count(unchecked_, text) == 0) unchecked_.push_back(text);
  }

  bool diverges(const RecordedProgram& recorded) {
    if (recorded.text.find('(') == std::string::npos) return false;
    const Target& eager = target_named("eager");
    const bool only_in_eager = is_compared_already(recorded) && !recorded.op.empty() && !recording_.symptom;
    std::vector<const Target*> targets =
        only_in_eager ? std::vector{&eager} : run_.targets_for({.target = recorded.target});
    // Its worker lists the ops that the case may name.
    TargetRun& first = run_of(*targets.front());
    // storage-hash also hashes storages that the report does not, and needs distinct values for that.
    const Case own = recorded.parsed(/*with_values=*/recorded.target != "storage-hash");
    const Case telling = recorded.parsed(/*with_values=*/false);
    if (count_op_calls(own.program) == 0) return false;
    if (!recorded.lacks.empty() && !is_compared_already(recorded) && !recorded.op.empty())
      leave_unchecked(recorded, "a case cannot hold " + recorded.lacks);
    const Verdict in_eager = targets.front() == &eager ? Verdict{}
                                                       : first.sandboxes().run_one(Side::Subject, eager, own.program,
                                                                                   {.fresh = recorded.op.empty()});
    if (const std::optional<Divergence> worst = in_eager.worst(eager.contract);
        worst && is_the_reports(worst->kind, eager, recorded)) {
      run_.console().line(fmt::format("eager diverges already, so {} is not blamed", targets.front()->name));
      targets = {&eager};
    }
    const bool is_about_gradients = recorded.op.empty() || (recording_.symptom && recording_.symptom->of_derivative);
    if (recording_.has_derivative && is_about_gradients && recorded.target == "eager")
      targets.push_back(&target_named("autograd"));
    const bool is_about_layout = recording_.symptom && recording_.symptom->kind >= Kind::Strides;
    const std::optional<Program> alone = is_about_layout ? last_call_alone(own.program, in_eager) : std::nullopt;
    return std::ranges::any_of(targets, [&](const Target* target) {
      if (alone && shows_the_bug(recorded, *alone, *target, /*counts=*/false) && report(*alone, *target)) return true;
      for (const Program& way : ways_to_run(own.program, *target, recording_)) {
        if (is_too_slow_ || (target->compiles && recording_.symptom && ++compiles_ > kMostCompiles)) break;
        Program other = telling.program;
        other.usage = way.usage;
        // Both sets of values are tried. The reference may be unable to compute with the report's own, and the default
        // ones may be invalid for an op without a rule.
        const bool shows = shows_the_bug(recorded, way, *target);
        if (is_too_slow_ || (!shows && (!recorded.op.empty() || other == way))) continue;
        const bool other_shows = other != way && shows_the_bug(recorded, other, *target, /*counts=*/!shows);
        if ((other_shows && report(other, *target)) || (shows && report(way, *target))) return true;
      }
      return false;
    });
  }

  // A case may well meet another bug than the report does.
  bool is_the_reports(Kind kind, const Target& target, const RecordedProgram& recorded) const {
    // Some of ATen's schemas say too little of what their ops write, as batch norm's does, and any model calls those.
    if (kind == Kind::Aliasing && target.name == "eager" && !recorded.op.empty() &&
        recorded.op.find("::") == std::string::npos)
      return false;
    const std::optional<Kind> sought = recording_.symptom ? recording_.symptom->kind : std::nullopt;
    if (sought && target.contract.demands(*sought) && !target.contract.demands(kind)) return false;
    if (sought) return kind <= *sought || std::min(kind, *sought) >= Kind::Strides || target.name == "eager";
    return target.contract.demands(kind) || recording_.asks_strides || !recorded.is_compiled;
  }

  bool shows_the_bug(const RecordedProgram& recorded, const Program& program, const Target& target,
                     bool counts = true) {
    TargetRun& own = run_of(target);
    const auto counted = std::make_unique<Tally>();
    const Clock::time_point start = Clock::now();
    const std::optional<Divergence> worst = own.check({program}, *counted).worst(target.contract);
    if (recording_.symptom && !target.compiles && seconds_since(start) > kMostSecondsForACase) is_too_slow_ = true;
    if (worst && is_the_reports(worst->kind, target, recorded)) return true;
    if (worst) differences_.insert(fmt::format("on {}, {}", target.name, worst->detail));
    if (!counts) return false;
    own.count(*counted);
    compared_ += counted->calls + (is_compared_already(recorded) ? 1 : 0);
    for (const Tally::Skips& excused : counted->excused) {
      const std::string_view reason = excused.reason.data();
      if (!is_compared_already(recorded) && (reason == kRandomValues || reason == kUninitialisedValues))
        leave_unchecked(recorded, fmt::format("it differs from its twin, but {}", reason));
    }
    for (const Tally::Skips& skips : counted->skips) {
      if (skips.calls > 0 && !is_compared_already(recorded) && target.style != Style::Gradients)
        leave_unchecked(recorded, fmt::format("skipped on {}: {}", target.name, skips.reason.data()));
    }
    return false;
  }

  bool report(const Program& program, const Target& target) {
    TargetRun& own = run_of(target);
    const std::optional<TargetRun::Judgement> result = own.judge({program}, true, *std::make_unique<Tally>());
    if (!result || result->finding == nullptr) {
      leave_unchecked({}, fmt::format("a divergence on {} did not repeat, or is eager's", target.name));
      return false;
    }
    const Finding& finding = *result->finding;
    Case printed = case_with_expectations(result->reduced ? result->reduced->hit.program : program);
    printed.labels.target = target.name;
    printed.labels.origin = kFromReport;
    run_.summary().minimized = print_case(printed);
    run_.console().line("\n" + run_.summary().minimized);
    const std::string layer =
        target.layers.empty() || !result->reduced ? "" : "; first layer: " + result->reduced->layer;
    if (const std::optional<ReportsSymptom>& symptom = recording_.symptom)
      run_.console().line(fmt::format("as it is written, {}: {}", symptom->subject, symptom->observed));
    verdict(kNewError, fmt::format("{} on PyTorch {} is wrong{} [{}, {}].\nin the report: {}\nfinding: {} ({})",
                                   target.name, own.setup().release, layer, name_of(result->divergence.kind),
                                   target.contract.demands(result->divergence.kind) ? "error" : "note",
                                   result->divergence.detail, finding.id, name_of(finding.status)));
    return true;
  }

  void explain_agreement() {
    unchecked_.insert(unchecked_.end(), recording_.left_out.begin(), recording_.left_out.end());
    if (compared_ == 0 && unchecked_.empty()) unchecked_.emplace_back("the report makes no call that can be compared");
    if (interrupted()) unchecked_.emplace_back("whatever the signal came before");
    for (const std::string& difference : differences_) run_.console().line("differs: " + difference);
    const char* outcome =
        differences_.empty() ? "agrees" : "differs only as listed above, which is not the report's bug";
    if (unchecked_.empty())
      return verdict(kNothingNew,
                     fmt::format("every call was compared on PyTorch {}, and {}.", recording_.release, outcome));
    run_.could_not("no verdict");
    verdict(kCouldNotRun,
            fmt::format("what was compared {}.\nThis is left out:\n  {}", outcome, fmt::join(unchecked_, "\n  ")));
  }

  void verdict(ExitCode code, const std::string& reason) {
    run_.summary().verdict = code == kNewError     ? "reproduces"
                             : code == kNothingNew ? "does not reproduce"
                                                   : "cannot tell";
    answer_ = {code, fmt::format("verdict: {}: {}", run_.summary().verdict, reason)};
  }

  Run& run_;
  const Recording& recording_;
  std::vector<std::string>& unchecked_;
  std::deque<TargetRun> targets_;
  std::set<std::string> differences_{recording_.differences.begin(), recording_.differences.end()};
  Run::Answer answer_{};
  int64_t compared_ = 0;
  int compiles_ = 0;
  bool is_too_slow_ = false;
};

}  // namespace

ExitCode repro(RunOptions options, const std::filesystem::path& report) {
  if (options.python.empty()) options.python = default_python();
  options.keeps_ops = true;
  Run run("repro", options);
  const Recording recording = record_report(
      read_report(report), {report == "-" ? "standard input" : report.string(), run.python(), run.options().libraries,
                            kReportPatience * options.timeout_seconds, options.targets.empty()});
  run.name_pytorch(recording.release, recording.folder);
  for (const std::string& notice : recording.notices) run.console().line("notice: " + notice);
  if (!recording.definitions.empty()) {
    const std::filesystem::path path = std::filesystem::absolute(run.options().out / kDefinitions);
    run.out().check({&kDefinitions, 1});
    run.out().write(kDefinitions, fmt::format("{}\n{}", kMarkOfAReport, recording.definitions));
    run.load(path);
    run.console().line(fmt::format("notice: to run a case with the report's own ops, add --load {}", path.string()));
  }
  Reproduction reproduction(run, recording);
  const Run::Answer answer = reproduction.judge();
  if (!recording.unreadable.empty()) run.console().line("notice: " + recording.unreadable);
  reproduction.close();
  return run.finish(answer, /*brief=*/true);
}

}  // namespace stridefuzz
