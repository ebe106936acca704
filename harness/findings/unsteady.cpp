// The part of the triage for a hit that does not show every time, or only after other programs.
#include <utility>

#include "harness/findings/triage.h"
#include "harness/generate/editing.h"

namespace stridefuzz {
namespace {

// One hit that does not repeat may come of a heap that an invalid call has spoilt. This many in one op do not.
constexpr int64_t kHitsThatKeepComingBack = 3;

Signature rough_signature(const Hit& hit, const Target& target) {
  return signature_of(symptom_of_case(hit.program, hit.worst(), target), target.name);
}

}  // namespace

Triage::Outcome Triage::file_flaky(const Hit& hit) {
  Diagnosis diagnosis{.status = FindingStatus::Flaky,
                      .program = hit.program,
                      .divergence = hit.worst(),
                      .signature = rough_signature(hit, *settings_.target)};
  int64_t hits = 1;
  for (const Finding& finding : findings_.all()) {
    if (finding.status == FindingStatus::Flaky && finding.head().signature.is_of_same_cause(diagnosis.signature))
      hits += finding.hits;
  }
  if (hits >= kHitsThatKeepComingBack && may_come_and_go(diagnosis.signature.kind)) {
    diagnosis.status = FindingStatus::New;
    diagnosis.rate = {hits, hits + std::max<int64_t>(runs_in_vain_[to_text(diagnosis.signature)], 1)};
  }
  return {Result::Filed, file_(diagnosis)};
}

// A compile costs too much to be repeated for every finding.
bool Triage::is_steady(const Hit& hit) {
  constexpr int kRuns = 8;
  for (int run = 0; run < kRuns && !settings_.target->compiles; ++run) {
    if (experiments_.run_one(reducer_.subject(), hit.program).empty()) return false;
  }
  return true;
}

// Every experiment on a hit that comes and goes is repeated, often enough to show it. Nothing if it does not.
std::optional<Triage::Outcome> Triage::diagnose_by_repeating(const Hit& met, Effort effort, const BatchMates& mates) {
  const Rate rate = experiments_.rate_of(reducer_.subject(), met.program);
  if (rate.hits == 0) runs_in_vain_[to_text(rough_signature(met, *settings_.target))] += rate.runs;
  if (!rate.is_intermittent()) return std::nullopt;
  const Experiments::Repeating repeating(experiments_, rate.runs_to_show());
  Hit hit = met;
  return baseline_shows(hit) ? file_baselines(hit, FindingStatus::Known) : diagnose(hit, effort, mates, rate);
}

// The hit does not repeat alone, so the programs that ran with it are shrunk instead.
Triage::Outcome Triage::diagnose_in_batch(const Hit& hit, Effort effort, BatchMates mates) {
  // A case has one set of settings, and what is saved must be what was seen.
  for (Program& other : mates.programs) other.usage = hit.program.usage;
  const auto batch_of = [&](const BatchMates& others) {
    std::vector<Program> batch = others.programs;
    batch.insert(batch.begin() + static_cast<std::ptrdiff_t>(others.place), hit.program);
    return batch;
  };
  const auto shown_by = [&](Observer observer, const BatchMates& others, uint8_t fill = 0) {
    return experiments_.run(observer, batch_of(others), {.fresh = true, .fill = fill})[others.place];
  };
  // Among calls of ops without a rule, an invalid one may have spoilt the heap, and nothing tells which.
  if (has_unruled_op(hit.program) && !settings_.target->batches) mates = {};
  Divergences shown = mates.programs.empty() ? Divergences{} : shown_by(reducer_.subject(), mates);
  if (shown.empty()) return file_flaky(hit);
  // A corrupt heap shows only by chance, so both sides get a second run with other contents in it.
  const auto is_baselines = [&](uint8_t fill) {
    const Divergences theirs = shown_by(reducer_.baseline(), mates, fill);
    return without_the_same(shown, theirs).empty() || has_lookalike(shown.front(), theirs);
  };
  const bool is_old = settings_.baseline != Baseline::None && (is_baselines(0) || is_baselines(kFill));
  for (size_t run = (mates.programs.size() + 1) / 2; run > 0 && !is_old; run /= 2) {
    for (size_t first = 0; first + run <= mates.programs.size() && mates.programs.size() > run;) {
      BatchMates fewer = mates;
      const auto from = fewer.programs.begin() + static_cast<std::ptrdiff_t>(first);
      fewer.programs.erase(from, from + static_cast<std::ptrdiff_t>(run));
      fewer.place -= std::min(run, fewer.place - std::min(fewer.place, first));
      Divergences still = shown_by(reducer_.subject(), fewer);
      if (still.empty()) first += run;
      if (!still.empty()) std::tie(mates, shown) = std::pair(std::move(fewer), std::move(still));
    }
  }
  if (!is_old && shown_by(reducer_.subject(), mates, kFill).empty()) return file_flaky(hit);
  Diagnosis diagnosis{.status = is_old ? FindingStatus::Known : FindingStatus::New, .divergence = shown.front()};
  diagnosis.program = join_programs(batch_of(mates), diagnosis.batch);
  // As one program it is a finding like any other.
  const bool may_join = !is_old && effort != Effort::Prove;
  if (const std::optional<Hit> joined = may_join ? reducer_.confirm(diagnosis.program) : std::nullopt)
    return examine(*joined, effort);
  Symptom symptom = symptom_of_case(hit.program, shown.front(), *settings_.target);
  symptom.reason = "a-batch";
  diagnosis.divergence.detail.insert(0, "only in a batch, ");
  diagnosis.signature = signature_of(symptom, settings_.target->name);
  const std::optional<size_t> finding = is_old ? std::nullopt : finding_with(diagnosis.signature, symptom);
  return finding ? count(*finding) : Outcome{Result::Filed, file_(diagnosis)};
}

}  // namespace stridefuzz
