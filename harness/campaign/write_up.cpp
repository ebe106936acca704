#include "harness/campaign/write_up.h"

#include <fmt/format.h>

#include <set>

#include "harness/program/op_table.h"
#include "harness/report/reproducer.h"
#include "harness/worker/script_runner.h"
#include "harness/worker/testbed.h"

namespace stridefuzz {
namespace {

using How = ScriptEnding::How;

constexpr std::string_view kPartsOfInductor[] = {"decompositions", "graph passes", "vector kernels",
                                                 "buffer reuse",   "fusion",       "lowerings"};

// Several scripts are tried, and each run of a hang takes all of its time. The campaign has waited in full already.
double patience_for(const Case& saved, const Setup& setup, Kind kind, double timeout_seconds) {
  constexpr double kSecondsForARepeat = 0.002;
  constexpr double kTimeoutsOfAScriptThatEnds = 60;
  return (kind == Kind::Hang ? timeout_seconds + seconds_for_plain_programs(setup, kPlainProgramsInABriefWait)
                             : timeout_seconds * kTimeoutsOfAScriptThatEnds) +
         (kSecondsForARepeat * static_cast<double>(runs_for(saved.labels)));
}

// A guess at a public name may fail for a reason of its own.
bool ends_as_observed(const ScriptEnding& ending, Kind kind, const std::string& observed) {
  constexpr size_t kWordsToMatch = 4;
  if (kind == Kind::Hang) return ending.how >= How::Dies;
  if (kind <= Kind::OutOfBounds) return ending.how == How::Dies || ending.how == How::Fails;
  if (kind != Kind::Refuses && kind != Kind::ErrorClass) return ending.how == How::Fails;
  return ending.how == How::Raises &&
         words_of(observed).find(words_of(ending.message, kWordsToMatch)) != std::string::npos;
}

}  // namespace

std::string script_that_shows(const Case& saved, const Setup& setup, double timeout_seconds) {
  const Op& op = *saved.program.calls.back().op;
  const Kind kind = parse_signature(saved.labels.signature).kind;
  const double seconds = patience_for(saved, setup, kind, timeout_seconds);
  const auto run = [&](const std::string& body) {
    return run_script(setup, with_header(body, {}, runs_for(saved.labels)), seconds);
  };
  // Only the full form fills fresh memory. A short one would compare two unwritten results, and fail by chance.
  const bool is_unwritten = parse_about(saved.labels.about).value_or(About{}).subject.is_unwritten;
  std::set<std::string> tried{""};
  for (const ScriptForm form : {ScriptForm::Public, ScriptForm::Functional, ScriptForm::Aten}) {
    const std::string body = is_unwritten ? "" : script_body(saved, form);
    if (!tried.insert(body).second) continue;
    const ScriptEnding ending = run(body);
    if (!ends_as_observed(ending, kind, saved.labels.observed)) continue;
    const std::string control = control_body(saved, form);
    const How in_control = control.empty() ? How::Passes : run(control).how;
    // The control run in eager may fail too, if eager breaks the same rule. With torch.ops.aten, a misspelt name cannot
    // be the cause.
    const bool may_fail = form == ScriptForm::Aten && !has_unruled_op(saved.program) && ending.how == How::Fails;
    if (in_control != How::Passes && !(may_fail && in_control == How::Fails)) continue;
    // A public function may rightly differ from the op's rule, so the script counts only if the op fails in the same
    // way.
    const bool is_of_rule = op.has_rule() && saved.labels.target == "eager" && form != ScriptForm::Aten;
    if (is_of_rule && run(script_body(saved, ScriptForm::Aten)).message != ending.message) continue;
    return std::string(kScriptFormNames[static_cast<size_t>(form)]);
  }
  const bool passes = run(script_body(saved, ScriptForm::Full)).how == How::Passes;
  return std::string(passes ? kNoScript : kScriptFormNames[static_cast<size_t>(ScriptForm::Full)]);
}

void refine_in_python(Signature& signature, const Hit& hit, bool in_libtorch,
                      const std::function<const Setup&()>& python, double timeout_seconds) {
  const Op& op = *hit.program.calls.back().op;
  const std::string& layer = signature.layer;
  const Case saved{hit.program,
                   {.target = layer, .signature = to_text(signature), .about = to_text(hit.worst().about())}};
  const auto seconds = [&] { return patience_for(saved, python(), signature.kind, timeout_seconds); };
  const auto script = [&](ScriptForm form) { return with_header(script_body(saved, form), {}, 1); };
  if (layer == "inductor") {
    if (run_script(python(), script(ScriptForm::Full), seconds()).how == How::Passes) return;
    const auto* mending = std::ranges::find_if(kPartsOfInductor, [&](std::string_view part) {
      return run_script(python(), script(ScriptForm::Full), seconds(), {.without = std::string(part)}).how ==
             How::Passes;
    });
    if (mending != std::end(kPartsOfInductor)) signature.part = *mending;
    return;
  }
  // A user's op is its own kernel. In libtorch, the minimizer has followed an op with a rule to its kernel already.
  const bool has_function = !in_libtorch && (layer == "fake" || layer == "meta" || layer == "decomp");
  const bool has_inner_kernel =
      layer == "eager" && !op.has_rule() && schema_of(op).has_tag("composite") && signature.kind == Kind::Values;
  if (!is_atens(op) || op.answers() || op.family == Family::Storage || !(has_function || has_inner_kernel)) return;
  const std::string place =
      run_script(python(), has_inner_kernel ? script(ScriptForm::Aten) : "", seconds(), {.layer = layer, .op = op.name})
          .place;
  if (has_inner_kernel ? !place.empty() : place.starts_with("torch.")) signature.place = place;
}

}  // namespace stridefuzz
