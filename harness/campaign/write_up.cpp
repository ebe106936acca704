#include "harness/campaign/write_up.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "harness/report/reproducer.h"
#include "harness/worker/script_runner.h"

namespace stridefuzz {
namespace {

using How = ScriptEnding::How;

constexpr std::string_view kPartsOfInductor[] = {"decompositions", "graph passes", "vector kernels",
                                                 "buffer reuse",   "fusion",       "lowerings"};

// Several scripts are tried, and each run of a hang takes all of its time. The campaign has waited in full already.
double patience_for(const Case& saved, Kind kind, double timeout_seconds) {
  const Pace& pace = target_named(saved.labels.target).pace;
  constexpr double kSecondsForARepeat = 0.002;
  return (timeout_seconds * std::max(kind == Kind::Hang ? pace.brief_patience : pace.patience, 1.0)) +
         (kSecondsForARepeat * static_cast<double>(runs_for(saved.labels)));
}

std::string words_in(std::string_view message, size_t most) {
  Signature holder;
  holder.set_says(message);
  size_t end = 0;
  for (size_t i = 0; i < most && end != std::string_view::npos; ++i) end = holder.says().find('-', end + 1);
  return std::string(holder.says().substr(0, end));
}

// A guess at a public name may fail for a reason of its own.
bool ends_as_observed(const ScriptEnding& ending, Kind kind, const std::string& observed) {
  constexpr size_t kWordsToMatch = 4;
  if (kind == Kind::Hang) return ending.how >= How::Dies;
  if (kind <= Kind::OutOfBounds) return ending.how == How::Dies || ending.how == How::Fails;
  if (kind != Kind::Refuses && kind != Kind::ErrorClass) return ending.how == How::Fails;
  return ending.how == How::Raises &&
         words_in(observed, SIZE_MAX).find(words_in(ending.message, kWordsToMatch)) != std::string::npos;
}

// These only hand a call on, so what they raise comes from C++; or they raise for any caller.
bool tells_a_cause(const std::string& site) {
  constexpr std::string_view kGoBetweens[] = {
      "generated code", "_ops.py", "__torch_function__", "dispatch_impl", "_engine_run_backward", "_check_with"};
  return !site.empty() &&
         std::ranges::none_of(kGoBetweens, [&](std::string_view part) { return site.find(part) != std::string::npos; });
}

std::string what_is_wrong(const Signature& signature, const ScriptEnding& ending) {
  constexpr size_t kWordsOfARefusal = 5;
  if (signature.kind <= Kind::Values) return "wrong elements";
  if (signature.kind == Kind::Refuses)
    return fmt::format("refuses with '{}'",
                       words_in(ending.how == How::Raises ? ending.message : signature.says(), kWordsOfARefusal));
  if (signature.kind == Kind::Accepts) return fmt::format("accepts {}", signature.needs.reason());
  return fmt::format("wrong {}", signature.kind == Kind::Cosmetic ? "strides" : name_of(signature.kind));
}

}  // namespace

std::string script_that_shows(const Case& saved, const Setup& setup, double timeout_seconds) {
  const Op& op = *saved.program.calls.back().op;
  const Kind kind = parse_signature(saved.labels.signature, &op).kind;
  const double seconds = patience_for(saved, kind, timeout_seconds);
  const auto run = [&](const std::string& body) {
    return run_script(setup, with_header(body, {}, runs_for(saved.labels)), seconds);
  };
  std::set<std::string> tried{""};
  for (const ScriptForm form : {ScriptForm::Public, ScriptForm::Functional, ScriptForm::Aten}) {
    const std::string body = script_body(saved, form);
    if (!tried.insert(body).second) continue;
    const ScriptEnding ending = run(body);
    if (!ends_as_observed(ending, kind, saved.labels.observed)) continue;
    if (const std::string control = control_body(saved, form); !control.empty() && run(control).how != How::Passes)
      continue;
    // A rule is about the op, and the public function may rightly do something else.
    const bool is_of_rule = op.has_rule() && saved.labels.target == "eager" && form != ScriptForm::Aten;
    if (is_of_rule && run(script_body(saved, ScriptForm::Aten)).message != ending.message) continue;
    return std::string(kScriptFormNames[static_cast<size_t>(form)]);
  }
  const bool passes = run(script_body(saved, ScriptForm::Full)).how == How::Passes;
  return std::string(passes ? kNoScript : kScriptFormNames[static_cast<size_t>(ScriptForm::Full)]);
}

std::string cause_behind(const Witness& witness, const Setup& setup, double timeout_seconds) {
  const Case& saved = witness.saved;
  const Signature& signature = witness.signature;
  const Target& layer = target_named(saved.labels.layer.empty() ? saved.labels.target : saved.labels.layer);
  if (signature.needs.reason() == kTouchesMissingBytes) return layer.name + ": nothing checks the size of a storage";
  if (signature.is_half_done()) return layer.name + ": a refused call leaves its operand unsafe";
  // The layers that stand in for eager's kernels share their checks, and lack the same ones.
  const std::string& observed = saved.labels.observed;
  if (signature.kind == Kind::Accepts && !layer.contract.demands(Kind::Accepts))
    return fmt::format("only eager checks for {}", signature.needs.reason());
  if (signature.kind == Kind::ErrorClass && !layer.contract.demands(Kind::ErrorClass))
    return fmt::format("outside eager, {}for {}", observed.substr(0, observed.find('(')), signature.needs.reason());
  const std::string script = reproducer(saved, {});
  const double seconds = patience_for(saved, signature.kind, timeout_seconds);
  const Op& op = *saved.program.calls.back().op;
  const ScriptEnding ending =
      run_script(setup, is_lethal(signature.kind) ? "" : script, seconds,
                 {.layer = saved.labels.host == "libtorch" ? "libtorch" : layer.name, .op = op.name});
  const std::string wrong = what_is_wrong(signature, ending);
  const bool is_stepwise = layer.style != Style::Whole;
  if (signature.kind == Kind::Refuses && ending.how == How::Raises && tells_a_cause(ending.site))
    return fmt::format("{}: {}", ending.site, wrong);
  if (ending.place.starts_with("torch.")) {
    const bool is_of_resizing = (signature.needs.bits[Features::kResult] & bit(Feature::Resized)) != 0;
    return is_of_resizing ? "the out= wrapper in Python: wrong strides after resizing"
                          : fmt::format("{}: {}", ending.place, wrong);
  }
  const std::string ops =
      is_stepwise && !ending.place.empty() ? ending.place : fmt::format("{}", fmt::join(culprits_of(signature), ", "));
  for (const std::string_view part : kPartsOfInductor) {
    if (layer.name == "inductor" && ending.how != How::Passes &&
        run_script(setup, script, seconds, {.without = std::string(part)}).how == How::Passes)
      return fmt::format("inductor, its {}, on {}: {}", part, ops, wrong);
  }
  return fmt::format("{}, on {}: {}", layer.name, ops, wrong);
}

}  // namespace stridefuzz
