#include "harness/identify/triage.h"

#include <fmt/format.h>

#include "harness/cases/expectations.h"
#include "harness/generate/editing.h"
#include "harness/identify/causes.h"
#include "harness/identify/needs.h"
#include "harness/minimize/minimizer.h"
#include "harness/system/watchdog.h"

namespace stridefuzz {
namespace {

constexpr int kDeepestBlame = 6;
constexpr int64_t kFlakesBeforeMuting = 3;

// Two duties lie with code that all kernels share and that the dispatcher does not see: checking that operands lie
// inside their storages, and leaving a tensor as it was when resizing it fails. Neglecting one is one cause, whatever
// the op.
std::optional<Signature> shared_cause(const Signature& minimized) {
  static const std::array causes{parse_signature("* out-of-bounds refused:touches-missing-bytes"),
                                 parse_signature("* out-of-bounds result:fixed-storage result:half-done"),
                                 parse_signature("* out-of-bounds result:half-done refused:negative-size"),
                                 parse_signature("* out-of-bounds result:half-done refused:numel-overflows"),
                                 parse_signature("* out-of-bounds result:half-done refused:storage-size-overflows")};
  for (const Signature& cause : causes) {
    if (cause.matches(minimized)) return cause;
  }
  return std::nullopt;
}

}  // namespace

Triage::Triage(const Setup& setup, Budget budget, double timeout_seconds, Ledger& ledger, OnWitness on_witness)
    : setup_(setup),
      budget_(budget),
      timeout_seconds_(timeout_seconds),
      ledger_(ledger),
      on_witness_(std::move(on_witness)),
      sandbox_(setup, budget, *ledger.board()) {}

Witness Triage::witness_of(const Failure& failure, const Signature& signature, const Finding& finding) const {
  const Target& target = *setup_.target;
  const bool hosts_differ = target.in_libtorch && !target.recipes.empty();
  Witness witness{signature, case_with_expectations(failure.program)};
  witness.saved.labels = {.finding = finding.id,
                          .target = target.name,
                          .host = std::string(hosts_differ ? setup_.host() : ""),
                          .layer = target.layers.empty() ? "" : failure.layer,
                          .signature = to_text(signature),
                          .observed = failure.divergence.detail,
                          .seen = setup_.release};
  return witness;
}

Patience Triage::patience_for(const Program& program, bool brief) const {
  return stridefuzz::patience_for(
      program, budget_, timeout_seconds_ * (setup_.runs_in_callback() ? 1 : setup_.target->pace.patience), brief);
}

Verdict Triage::check(const Program& program) { return sandbox_.check(program, patience_for(program, false)); }

// With brief patience a hang and runaway memory look alike, so the lethal kinds count as one.
std::optional<Kind> Triage::brief_check(const Program& program, Kind sought) {
  const Verdict verdict = sandbox_.check(program, patience_for(program, is_lethal(sought)));
  if (!verdict || verdict->position != program.calls.size() - 1) return std::nullopt;
  return is_lethal(sought) && is_lethal(verdict->kind) ? sought : verdict->kind;
}

std::optional<Triage::Failure> Triage::confirm(Program program) {
  sandbox_.reset();
  const Verdict verdict = check(program);
  if (!verdict) return std::nullopt;
  if (setup_.target->style != Style::Whole) end_at(program, verdict->position);
  return Failure{std::move(program), *verdict};
}

Signature Triage::signature_of_hit(const Program& program, const Divergence& divergence) const {
  return stridefuzz::signature_of_hit(program, divergence, setup_.target->style, budget_);
}

bool Triage::needs_libraries(const Program& program, Kind kind) {
  if (setup_.libraries.empty()) return false;
  if (!setup_.runs_in_callback()) return true;  // the target itself may come from them
  const Verdict without =
      Sandbox({setup_.target, {}}, budget_, *ledger_.board()).check(program, patience_for(program, false));
  return !without || without->kind != kind;
}

Triage::Result Triage::identify(Program program, const Divergence& divergence, bool always_minimize) {
  if (setup_.target->style != Style::Whole) end_at(program, divergence.position);
  if (!setup_.runs_in_callback()) return identify_frugally(program, divergence, always_minimize);
  return identify({std::move(program), divergence}, always_minimize, 0);
}

Finding* Triage::recognize(const Program& program, const Signature& hit) {
  if (const std::optional<Ledger::Match> own = ledger_.match(hit)) return own->finding;
  const auto may_be_known = [&](const Signature& calls) { return ledger_.may_match(calls); };
  for (const Signature& below : diagnostician_.hits_below(program, hit.kind, may_be_known)) {
    if (const std::optional<Ledger::Match> inherited = ledger_.match(below)) return inherited->finding;
  }
  return nullptr;
}

Triage::Result Triage::identify_frugally(const Program& program, const Divergence& divergence, bool always_minimize) {
  const Signature hit = signature_of_hit(program, divergence);
  if (Finding* recognized = always_minimize ? nullptr : recognize(program, hit)) {
    ledger_.publish(*recognized);
    return {recognized, {}};
  }
  if (diagnostician_.is_eagers(program)) return {nullptr, {}};
  const std::optional<Diagnosis> diagnosis = diagnostician_.diagnose(program);
  if (!diagnosis) return {&file_flaky({program, divergence}), {}};
  return {&adopt(*diagnosis, hit), diagnosis->program, diagnosis->layer};
}

Finding& Triage::adopt(const Diagnosis& diagnosis, const Signature& hit) {
  const Signature minimized = signature_of_hit(diagnosis.program, diagnosis.divergence);
  Finding* finding = recognize(diagnosis.program, minimized);
  if (finding != nullptr) {
    ledger_.publish(*finding);
  } else {
    const std::optional<Failure> confirmed = confirm(diagnosis.program);
    if (!confirmed || confirmed->divergence.kind != diagnosis.divergence.kind)
      return file_flaky({diagnosis.program, diagnosis.divergence});
    finding = &file({diagnosis.program, confirmed->divergence, diagnosis.seconds, diagnosis.layer},
                    shared_cause(minimized).value_or(diagnosis.signature));
  }
  // The hit had other ops than its minimized case. The next one like it need not be minimized again.
  if (!ledger_.match(hit)) ledger_.learn(*finding, essence_of(hit));
  return *finding;
}

Triage::Result Triage::identify(Failure failure, bool always_minimize, int depth) {
  Signature hit = signature_of_hit(failure.program, failure.divergence);
  const std::optional<Ledger::Match> recognized = ledger_.match(hit);
  if (recognized && !always_minimize) {
    ledger_.publish(*recognized->finding);
    return {recognized->finding, {}};
  }
  if (failure.program.calls.back().op->is_declaration()) return {&file_flaky(failure), {}};

  const Kind kind = failure.divergence.kind;
  sandbox_.reset();
  std::optional<Failure> minimized;
  if (brief_check(failure.program, kind) == kind) {
    const Clock::time_point start = Clock::now();
    Program smallest =
        minimize(failure.program, budget_, [&](const Program& p) { return brief_check(p, kind) == kind; });
    const double seconds = seconds_since(start);
    minimized = confirm(std::move(smallest));
    if (minimized) minimized->seconds_to_minimize = seconds;
  }
  if (!minimized) {
    // What a fresh process makes of it may be another divergence, or one that only the unminimized program has.
    minimized = confirm(failure.program);
    if (!minimized) return {&file_flaky(failure), {}};
    const bool same = minimized->divergence.kind == kind && minimized->program == failure.program;
    if (!same && depth < kDeepestBlame) return identify(*minimized, always_minimize, depth + 1);
  }
  hit.kind = minimized->divergence.kind;
  return {&attribute(*minimized, hit, depth), minimized->program};
}

Finding& Triage::attribute(const Failure& minimized, const Signature& hit, int depth) {
  Signature signature = signature_of_hit(minimized.program, minimized.divergence);
  if (std::optional<Ledger::Match> match = ledger_.match(signature)) {
    // The signature asked for a detail that this hit shows to be needless.
    match->signature.needs = match->signature.needs.shared_with(hit.needs);
    ledger_.learn(*match->finding, match->signature);
    return *match->finding;
  }
  if (const std::optional<Signature> cause = shared_cause(signature)) return file(minimized, *cause);

  const Op& op = *signature.op();
  const Needs needs =
      find_needs(minimized.program, signature.kind, budget_, [&](const Program& program, const Features& features) {
        const bool corrupts = features.reason() == kTouchesMissingBytes;
        const std::optional<Kind> kind = corrupts ? std::nullopt : brief_check(program, signature.kind);
        return kind && ledger_.match(signature_of(op, *kind, features)) ? std::nullopt : kind;
      });
  const bool half_done = signature.is_half_done();
  signature.words = {};  // here the features are known to be needed, and say enough
  signature.needs = needs.features.shared_with(hit.needs);
  signature.needs.bits[Features::kResult] |= bit_if(half_done, Feature::HalfDone);

  if (std::optional<Failure> nested = depth < kDeepestBlame ? nested_failure(minimized) : std::nullopt) {
    Finding& cause = *identify(std::move(*nested), false, depth + 1).finding;
    if (cause.status != FindingStatus::Flaky) {
      if (std::find(cause.callers.begin(), cause.callers.end(), op.name) == cause.callers.end())
        cause.callers.push_back(op.name);
      ledger_.learn(cause, signature);
      return cause;
    }
  }
  // The worst way in which a cause shows goes first, so that it names the finding whichever way was met.
  if (!needs.siblings.empty() && needs.siblings.begin()->first < signature.kind && depth < kDeepestBlame) {
    const auto& [kind, program] = *needs.siblings.begin();
    identify({program, {program.calls.size() - 1, kind, {}}}, false, depth + 1);
  }
  return file(minimized, signature);
}

std::optional<Triage::Failure> Triage::nested_failure(const Failure& failure) {
  const bool lethal = is_lethal(failure.divergence.kind);
  std::vector<Program> nested = sandbox_.nested_calls(failure.program, patience_for(failure.program, lethal));
  // A crash is in the call that started last.
  if (lethal) std::reverse(nested.begin(), nested.end());
  for (Program& program : nested) {
    if (program.calls.back().op == failure.program.calls.back().op) continue;
    const std::optional<Kind> kind = brief_check(program, failure.divergence.kind);
    if (kind) return Failure{program, {program.calls.size() - 1, *kind, {}}};
  }
  return std::nullopt;
}

Finding& Triage::file(const Failure& failure, const Signature& signature) {
  const bool in_libraries = needs_libraries(failure.program, failure.divergence.kind);
  const std::string cause =
      setup_.runs_in_callback() ? "" : cause_of(signature, failure.divergence, *setup_.target, failure.layer);
  Finding* finding = ledger_.relative_of(signature, in_libraries, !setup_.runs_in_callback(), cause, failure.layer);
  if (finding == nullptr) {
    // An id is taken if its finding needs a detail that this one lacks, which makes this another finding.
    const std::string stem = finding_id(setup_.target->name, signature);
    std::string id = stem;
    for (int number = 2; ledger_.find(id) != nullptr; ++number) id = fmt::format("{}-{}", stem, number);
    finding = &ledger_.add({.id = id,
                            .target = setup_.target,
                            .seconds_to_minimize = failure.seconds_to_minimize,
                            .libraries = in_libraries ? setup_.libraries : std::vector<std::string>{}});
  }
  finding->causes.insert(cause);
  finding->witnesses.push_back(witness_of(failure, signature, *finding));
  ledger_.learn(*finding, signature);
  on_witness_(*finding);
  if (setup_.target->contract.is_worse(signature.kind, finding->head().signature.kind))
    std::swap(finding->witnesses.front(), finding->witnesses.back());
  return *finding;
}

Finding& Triage::file_flaky(const Failure& failure) {
  const Signature hit = signature_of_hit(failure.program, failure.divergence);
  const Signature bare{{hit.op_index, {}}, hit.kind};
  const std::string id = finding_id(setup_.target->name, bare) + "-flaky";
  Finding* finding = ledger_.find(id);
  if (finding == nullptr) {
    finding = &ledger_.add({.id = id,
                            .target = setup_.target,
                            .status = FindingStatus::Flaky,
                            .listed = true,
                            .libraries = setup_.libraries});
    finding->witnesses.push_back(witness_of(failure, bare, *finding));
    on_witness_(*finding);
  }
  // Only calls just like this one are passed over, so that a real bug of the same kind still shows.
  if (finding->hits >= kFlakesBeforeMuting && !is_lethal(hit.kind)) ledger_.mute(*finding, hit);
  return *finding;
}

}  // namespace stridefuzz
