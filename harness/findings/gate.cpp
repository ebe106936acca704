// The part of the triage that lays a hit beside the baseline, or beside eager.
#include <numeric>

#include "harness/findings/triage.h"
#include "harness/generate/inline_operands.h"

namespace stridefuzz {

// How the hit's last call diverges on another target. That one may stop early at an error of its own; the hit is then
// cut down to its last call, if that still diverges.
Divergences Triage::last_call_on(Observer other, Hit& hit, bool fresh) {
  const Conditions conditions{.fresh = fresh, .runs = experiments_.runs()};
  Verdict theirs = experiments_.testbed().run_one(other.side, *other.target, hit.program, conditions);
  if (theirs.diverges() && !theirs.compared_last_call && settings_.target->style != Style::Whole) {
    const Program alone = inline_operands(hit.program, budget_for(hit.program, settings_.budget), /*keep_values=*/true)
                              .value_or(hit.program);
    if (Divergences ours = experiments_.run_one(reducer_.subject(), alone); !ours.empty())
      hit = {alone, std::move(ours)};
    theirs = experiments_.testbed().run_one(other.side, *other.target, hit.program, conditions);
  }
  return theirs.at(hit.program.calls.size() - 1);
}

// Removes from the hit the divergences that the baseline has too.
bool Triage::baseline_shows(Hit& hit, bool fresh) {
  for (const Observer baseline : reducer_.baselines()) {
    const Divergences theirs = last_call_on(baseline, hit, fresh);
    Divergences rest = experiments_.beyond(hit, reducer_.subject(), baseline, theirs);
    if (rest.empty()) return true;
    hit.divergences = std::move(rest);
  }
  return false;
}

// Removes from the hit the divergences that eager has too.
bool Triage::is_eagers(Hit& hit) {
  const Target& target = *settings_.target;
  // Without a rule, a call is compared only if eager has passed it.
  if (target.name == "eager" || target.style == Style::Gradients || !hit.program.calls.back().op->has_rule())
    return false;
  const Observer eager = reducer_.below("eager");
  const Divergences theirs = last_call_on(eager, hit);
  // Where eager refuses a call, every target may, in any words.
  if (!theirs.empty() && theirs.front().kind == Kind::Refuses && hit.worst().kind == Kind::Refuses) return true;
  Divergences rest = theirs.empty() ? hit.divergences : experiments_.beyond(hit, reducer_.subject(), eager, theirs);
  if (rest.empty()) return true;
  hit.divergences = std::move(rest);
  return false;
}

// What is old is not minimized, so it has no signature. An accepted finding that fits it only lends its name.
Triage::Outcome Triage::file_baselines(const Hit& hit, FindingStatus status) {
  const Symptom met = symptom_of(hit);
  Diagnosis diagnosis{.status = status};
  for (const Entry& entry : findings_.entries()) {
    if (!entry.symptom.fits(met)) continue;
    const Finding& finding = findings_.all()[entry.finding];
    const bool is_own_case = entry.witness && finding.witnesses[*entry.witness].saved.program == hit.program;
    const bool can_name =
        finding.of_baseline ? finding.status == status : is_own_case || finding.accepted || finding.came_back;
    const bool is_contradicted = finding.listed && status == FindingStatus::Fixed && finding.status != status;
    if (can_name && !finding.is_new() && !is_contradicted &&
        (is_own_case || diagnosis.finding == Diagnosis::kNoFinding))
      diagnosis.finding = entry.finding;
    if (is_own_case && diagnosis.finding == entry.finding) return {Result::Filed, file_(diagnosis)};
  }
  if (status == FindingStatus::Known) diagnosis.further_hazard = hazard_behind(hit, diagnosis.finding);
  if (diagnosis.finding == Diagnosis::kNoFinding) {
    diagnosis.program = hit.program;
    diagnosis.divergence = hit.worst();
    diagnosis.signature =
        signature_of(symptom_of_case(hit.program, hit.worst(), *settings_.target), settings_.target->name);
  }
  return {Result::Filed, file_(diagnosis)};
}

// A compiler need not give a result eager's strides. But its graph was traced with those, so if they have changed since
// the baseline, a view that relies on them may now fail. That is an error.
void Triage::try_views_of(const Hit& hit) {
  const Target& target = *settings_.target;
  if (settings_.baseline == Baseline::None || settings_.keeps_ops || target.style != Style::Whole ||
      hit.worst().kind != Kind::Strides || target.contract.demands(Kind::Strides))
    return;
  Program program = hit.program;
  Interpreter reference(budget_for(program, settings_.budget), Tracking::LayoutsOnly);
  reference.run(program);
  for (Ref& result : program.returned) {
    const Tensor* tensor = reference.find(result);
    if (tensor == nullptr || !is_non_overlapping_and_dense(*tensor)) continue;
    Ints dims = Ints::filled(tensor->dim(), 0);
    std::iota(dims.begin(), dims.end(), 0);
    std::stable_sort(dims.begin(), dims.end(),
                     [&](int64_t a, int64_t b) { return tensor->strides[a] > tensor->strides[b]; });
    result = append(program, make_call(op_named("permute"), {result, dims}));
    result = append(program, make_call(op_named("view"), {result, Ints{-1}}));
  }
  Divergences shown = experiments_.run_one(reducer_.subject(), program);
  if (!shown.empty() && target.contract.demands(shown.front().kind))
    examine({std::move(program), std::move(shown)}, Effort::Diagnose);
}

std::vector<std::pair<size_t, Hit>> Triage::screen(std::span<const Program> programs, std::span<const Verdict> verdicts,
                                                   int share) {
  const Target& target = *settings_.target;
  const bool tells_fixed = settings_.baseline == Baseline::Given || settings_.baseline == Baseline::Implied;
  std::vector<std::pair<size_t, Hit>> hits;
  std::vector<Program> tried;
  std::vector<Program> agreeing;
  for (size_t i = 0; i < programs.size(); ++i) {
    for (Hit& hit : hits_of(programs[i], verdicts[i], target, settings_.budget)) hits.emplace_back(i, std::move(hit));
    if (tells_fixed && !verdicts[i].diverges() && verdicts[i].compared_last_call && ++agreeing_ % share == 0)
      agreeing.push_back(programs[i]);
  }
  if (settings_.baseline == Baseline::None) return hits;
  // Hits go to the baseline in one batch, except crashes, which would take the batch with them.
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
