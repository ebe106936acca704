#include "harness/findings/triage.h"

#include <utility>

#include "harness/generate/editing.h"
#include "harness/generate/inline_operands.h"
#include "harness/program/usage.h"

namespace stridefuzz {
namespace {

// When this many kinds of op lack one check, or resize an out alike, the cause lies in code that all of them share.
constexpr size_t kOpsOfASharedCheck = 4;

// One hit that does not repeat may come of a heap that an invalid call has spoilt. This many in one op do not.
constexpr int64_t kHitsThatKeepComingBack = 3;

// Wrong values and crashes, which a race can bring about.
bool may_come_and_go(Kind kind) { return kind <= Kind::Shape && kind != Kind::Hang; }

}  // namespace

Diagnosis Triage::describe(const Reducer::Reduced& reduced, const Signature& met, const Inquiry& inquiry) {
  Diagnosis diagnosis{.program = reduced.hit.program,
                      .divergence = reduced.hit.worst(),
                      .is_minimized = true,
                      .layer = reduced.layer,
                      .cause = reducer_.cause_of(reduced),
                      .seconds = reduced.seconds};
  const auto is_known = [&](const Signature& nearby) {
    return settings_.baseline == Baseline::None && std::ranges::any_of(findings_.entries(), [&](const Entry& entry) {
             return entry.signature.matches(nearby) && !entry.signature.matches(reducer_.signature_of(reduced.hit));
           });
  };
  std::optional<Program> sibling;
  Signature& signature = diagnosis.signature = reducer_.signature_for(reduced, met, is_known, sibling);
  // The worst way in which a cause shows goes first, so that it names the finding whichever way was met.
  if (const std::optional<Hit> worse =
          sibling && inquiry.depth < kDeepestBlame ? reducer_.confirm(*sibling) : std::nullopt)
    examine(*worse, inquiry.deeper());
  const bool lacks_a_check =
      !signature.needs.reason().empty() && (signature.is_dangerous() || signature.is_half_done());
  if (!lacks_a_check && !diagnosis.divergence.of_resized) return diagnosis;
  std::set<std::string> stems{stem_of(*diagnosis.program.calls.back().op)};
  for (const Entry& entry : findings_.entries()) {
    if (findings_.all()[entry.finding].causes.contains(diagnosis.cause) && entry.signature.op() != nullptr &&
        entry.signature.needs.reason() == signature.needs.reason())
      stems.insert(stem_of(*entry.signature.op()));
  }
  if (stems.size() < kOpsOfASharedCheck) return diagnosis;
  signature.op_index = Pattern::kAnyOp;
  signature.earlier_count = 0;
  std::fill_n(signature.needs.bits.begin(), kMaxParams, 0);
  if (signature.needs.reason() == kTouchesMissingBytes) signature.kind = Kind::OutOfBounds;
  return diagnosis;
}

Triage::Outcome Triage::file_flaky(Diagnosis diagnosis) {
  int64_t hits = 1;
  for (const Finding& finding : findings_.all()) {
    if (finding.status == FindingStatus::Flaky && finding.head().signature == diagnosis.signature) hits += finding.hits;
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
std::optional<Triage::Outcome> Triage::diagnose_by_repeating(const Hit& met, const Inquiry& inquiry) {
  const Rate rate = experiments_.rate_of(reducer_.subject(), met.program);
  if (rate.hits == 0) runs_in_vain_[to_text(op_and_kind(reducer_.signature_of(met)))] += rate.runs;
  if (!rate.is_intermittent()) return std::nullopt;
  const Experiments::Repeating repeating(experiments_, rate.runs_to_show());
  Inquiry repeated = inquiry;
  repeated.rate = rate;
  return examine(met, repeated);
}

// The hit does not repeat alone, so the programs that ran with it are shrunk instead.
Triage::Outcome Triage::diagnose_in_batch(const Hit& hit, const Inquiry& inquiry) {
  const Signature met = reducer_.signature_of(hit);
  Company company = inquiry.company != nullptr ? *inquiry.company : Company{};
  // A case has one set of settings, and what is saved must be what was seen.
  for (Program& other : company.programs) other.usage = hit.program.usage;
  const auto batch_of = [&](const Company& others) {
    std::vector<Program> batch = others.programs;
    batch.insert(batch.begin() + static_cast<std::ptrdiff_t>(others.place), hit.program);
    return batch;
  };
  const auto shown_by = [&](Observer observer, const Company& others, uint8_t fill = 0) {
    return experiments_.run(observer, batch_of(others), {.fresh = true, .fill = fill})[others.place];
  };
  Diagnosis diagnosis{.status = FindingStatus::Flaky,
                      .program = hit.program,
                      .divergence = hit.worst(),
                      .signature = op_and_kind(met),
                      .layer = settings_.target->name};
  // Among calls of ops without a rule, an invalid one may have spoilt the heap, and nothing tells which.
  if (has_unruled_op(hit.program) && !settings_.target->batches) company = {};
  Divergences shown = company.programs.empty() ? Divergences{} : shown_by(reducer_.subject(), company);
  if (shown.empty()) return file_flaky(diagnosis);
  // A corrupt heap shows only by chance, so both sides get a second run with other contents in it.
  const auto is_baselines = [&](uint8_t fill) {
    const Divergences theirs = shown_by(reducer_.baseline(), company, fill);
    return without_the_same(shown, theirs).empty() || has_lookalike(shown.front(), theirs);
  };
  const bool is_old = settings_.baseline != Baseline::None && (is_baselines(0) || is_baselines(kFill));
  for (size_t run = (company.programs.size() + 1) / 2; run > 0 && !is_old; run /= 2) {
    for (size_t first = 0; first + run <= company.programs.size() && company.programs.size() > run;) {
      Company fewer = company;
      const auto from = fewer.programs.begin() + static_cast<std::ptrdiff_t>(first);
      fewer.programs.erase(from, from + static_cast<std::ptrdiff_t>(run));
      fewer.place -= std::min(run, fewer.place - std::min(fewer.place, first));
      Divergences still = shown_by(reducer_.subject(), fewer);
      if (still.empty()) first += run;
      if (!still.empty()) std::tie(company, shown) = std::pair(std::move(fewer), std::move(still));
    }
  }
  if (!is_old && shown_by(reducer_.subject(), company, kFill).empty()) return file_flaky(diagnosis);
  diagnosis.program = join_programs(batch_of(company), diagnosis.batch);
  // As one program it is a finding like any other.
  const bool may_join = !is_old && inquiry.effort != Effort::Prove;
  if (const std::optional<Hit> joined = may_join ? reducer_.confirm(diagnosis.program) : std::nullopt)
    return examine(*joined, inquiry.deeper());
  diagnosis.status = is_old ? FindingStatus::Known : FindingStatus::New;
  diagnosis.divergence = shown.front();
  diagnosis.divergence.detail.insert(0, "only in a batch, ");
  diagnosis.signature = essence_of(reducer_.signature_of({hit.program, shown}));
  for (size_t i = 0; i < findings_.entries().size() && !is_old; ++i) {
    const Entry& entry = findings_.entries()[i];
    const Finding& finding = findings_.all()[entry.finding];
    if (finding.of_baseline || finding.head().saved.labels.batch.empty() ||
        !entry.signature.matches(diagnosis.signature))
      continue;
    if (!finding.accepted || may_excuse(i))
      return count(i, finding.accepted ? FindingStatus::Known : FindingStatus::New, {});
  }
  return {Result::Filed, file_(diagnosis)};
}

Triage::Outcome Triage::diagnose(const Hit& met, const Inquiry& inquiry) {
  std::optional<Hit> hit = reducer_.confirm(met.program, met.worst().kind);
  // A campaign steers around an earlier call that is known to be unsafe, but here the program would end at it.
  if (!hit && settings_.target->style != Style::Whole && count_op_calls(met.program) > 1) {
    const std::optional<Program> alone =
        inline_operands(met.program, budget_for(met.program, settings_.budget), /*keep_values=*/true);
    if (alone) hit = reducer_.confirm(*alone, met.worst().kind);
  }
  if (may_come_and_go(met.worst().kind) && experiments_.runs() == 1 && !(hit && is_steady(*hit))) {
    if (const std::optional<Outcome> outcome = diagnose_by_repeating(met, inquiry)) return *outcome;
  }
  if (!hit) return diagnose_in_batch(met, inquiry);
  if (hit->program == met.program && without_the_same(met.divergences, hit->divergences).empty()) {
    hit = met;
  } else if (const std::optional<Outcome> outcome = excuse(*hit, inquiry)) {
    return *outcome;  // a fresh process shows something else
  }
  const Signature of_hit = reducer_.signature_of(*hit);
  Reducer::Reduced reduced = reducer_.minimize(*hit, inquiry.avoided);
  const auto with_case = [&](Outcome outcome) {
    if (!outcome.reduced) outcome.reduced = reduced;
    return outcome;
  };
  Inquiry of_case = inquiry;
  if (!of_case.alias) of_case.alias = essence_of(of_hit);
  if (reduced.hit.program != hit->program) {
    if (const std::optional<Outcome> outcome = excuse(reduced.hit, of_case)) {
      if (outcome->finding != Diagnosis::kNoFinding && findings_.all()[outcome->finding].is_new())
        return with_case(*outcome);
      // Minimizing has led to a known bug. The calls that it dropped on the way may hold another.
      const std::vector<Program> calls = inquiry.depth < kDeepestBlame && settings_.target->style == Style::Whole
                                             ? experiments_.single_calls(hit->program)
                                             : std::vector<Program>{};
      return with_case(first_new_among(calls, reducer_.subject(), of_hit.kind, inquiry.deeper()).value_or(*outcome));
    }
  }
  Diagnosis diagnosis = describe(reduced, of_hit, inquiry);
  if (experiments_.runs() > 1) diagnosis.rate = experiments_.rate_of(reducer_.subject(), diagnosis.program);
  if (diagnosis.rate.hits == 0) diagnosis.rate = inquiry.rate;
  std::optional<Hit> suspect = inquiry.depth < kDeepestBlame ? reducer_.suspect_behind(reduced.hit) : std::nullopt;
  if (suspect && settings_.baseline != Baseline::None)
    suspect->divergences = experiments_.beyond(*suspect, reducer_.subject(), reducer_.baseline());
  if (suspect && !suspect->divergences.empty()) {
    Inquiry behind = inquiry.deeper();
    behind.alias = inquiry.alias.value_or(diagnosis.signature);
    behind.is_alias_needed = inquiry.alias ? inquiry.is_alias_needed : settings_.pace.probes > 0;
    const Outcome outcome = examine(*suspect, behind);
    if (outcome.finding != Diagnosis::kNoFinding && findings_.all()[outcome.finding].status != FindingStatus::Flaky)
      return {Result::Filed, outcome.finding, reduced};
  }
  if (inquiry.alias || !diagnosis.signature.matches(of_hit)) diagnosis.alias = of_case.alias;
  diagnosis.is_alias_needed = inquiry.is_alias_needed;
  return with_case({Result::Filed, file_(diagnosis)});
}

Triage::Outcome Triage::examine(Hit hit, const Inquiry& inquiry) {
  if (hit.program.calls.back().op->is_declaration()) return diagnose_in_batch(hit, {});
  // Most divergences need no earlier call, and only without one can a known finding be recognized.
  if (Program once = hit.program; once.usage.erase(std::string(setting::kAgain)) > 0) {
    Divergences shown = experiments_.run_one(reducer_.subject(), once);
    if (!shown.empty() && shown.front().kind == hit.worst().kind) hit = {std::move(once), std::move(shown)};
  }
  if (const std::optional<Outcome> outcome = excuse(hit, inquiry)) return *outcome;
  return inquiry.effort == Effort::Recognize ? Outcome{Result::NeedsMinimizing} : diagnose(hit, inquiry);
}

Triage::Outcome Triage::examine(const Hit& hit, Effort effort, const Company& company) {
  return examine(hit, Inquiry{.effort = effort, .company = &company});
}

std::vector<std::pair<size_t, Hit>> Triage::screen(std::span<const Program> programs, std::span<const Verdict> verdicts,
                                                   int share) {
  const Target& target = *settings_.target;
  const bool tells_fixed = settings_.baseline == Baseline::Given || settings_.baseline == Baseline::Unloaded;
  std::vector<std::pair<size_t, Hit>> hits;
  std::vector<Program> tried;
  std::vector<Program> agreeing;
  for (size_t i = 0; i < programs.size(); ++i) {
    for (Hit& hit : hits_of(programs[i], verdicts[i], target, settings_.budget)) hits.emplace_back(i, std::move(hit));
    if (tells_fixed && !verdicts[i].diverges() && verdicts[i].compared_last_call && ++agreeing_ % share == 0)
      agreeing.push_back(programs[i]);
  }
  if (settings_.baseline == Baseline::None) return hits;
  // A crash would cost the whole batch, and a lone hit gains nothing here.
  const auto is_screened = [&, many = hits.size() > 1](const Hit& hit) { return many && !hit.worst().is_unsafe(); };
  for (const auto& [position, hit] : hits) {
    if (is_screened(hit)) tried.push_back(hit.program);
  }
  const size_t screened = tried.size();
  tried.insert(tried.end(), agreeing.begin(), agreeing.end());
  const std::vector<Verdict> theirs = experiments_.testbed().run(Side::Baseline, target, tried, {});
  size_t next = 0;
  std::erase_if(hits, [&](const std::pair<size_t, Hit>& each) {
    const Hit& hit = each.second;
    if (!is_screened(hit) || !without_the_same(hit.divergences, theirs[next++].at(hit.worst().position)).empty())
      return false;
    file_baselines(hit, FindingStatus::Known);
    return true;
  });
  for (size_t i = screened; i < tried.size(); ++i) {
    for (const Hit& hit : hits_of(tried[i], theirs[i], target, settings_.budget)) {
      // Both run it again alone, since a batch may have been to blame, or the subject may have skipped the call.
      const Verdict ours = experiments_.testbed().run_one(Side::Subject, target, hit.program);
      if (ours.diverges() || !ours.compared_last_call) continue;
      const Divergences again = experiments_.run_one(reducer_.baseline(), hit.program);
      if (!again.empty() && without_the_same(hit.divergences, again).empty()) file_baselines(hit, FindingStatus::Fixed);
    }
  }
  return hits;
}

}  // namespace stridefuzz
