#include "harness/triage/triage.h"

#include <bit>
#include <utility>

#include "harness/generate/editing.h"
#include "harness/minimize/inline_operands.h"

namespace stridefuzz {
namespace {

using Entry = FindingList::Entry;

constexpr int kDeepestBlame = 6;
constexpr size_t kMostAvoided = 3;
// When this many kinds of op lack one check, it lies in code that all of them share.
constexpr size_t kOpsOfASharedCheck = 4;

// The wording of an observation may change with the tool, but its numbers do not.
std::string numbers_in(std::string text) {
  std::erase_if(text, [](char c) { return c < '0' || c > '9'; });
  return text;
}

bool is_avoided(const Signature& signature, std::span<const Signature> avoided) {
  return std::ranges::find(avoided, signature) != avoided.end();
}

Signature op_and_kind(const Signature& hit) { return {{hit.op_index, {}}, hit.kind}; }

}  // namespace

// A finding stands for nothing once its own case no longer diverges, or shows other numbers on the same release.
bool Triage::still_shows(size_t position) {
  const Entry entry = findings_.entries()[position];
  if (entry.witness == Entry::kAlias) return true;
  if (const auto known = still_shows_.find(position); known != still_shows_.end()) return known->second;
  const Case saved = findings_.all()[entry.finding].witnesses[entry.witness].saved;
  const Labels& labels = saved.labels;
  if ((!labels.host.empty() && labels.host != settings_.host) || !labels.batch.empty()) return true;
  const auto observed = [&](Conditions conditions) {
    std::set<std::string> numbers;
    for (const Divergence& each :
         experiments_.testbed().run_one(Side::Subject, *entry.target, saved.program, conditions).divergences)
      numbers.insert(numbers_in(each.detail));
    return numbers;
  };
  const Kind kind = entry.signature.kind;
  const std::set<std::string> now = observed({.fresh = entry.signature.is_dangerous()});
  const bool has_numbers =
      kind == Kind::Values || kind == Kind::Shape || kind == Kind::Strides || kind == Kind::Cosmetic;
  const bool is_same_release =
      labels.seen.empty() ? labels.releases.starts_with(settings_.release) : labels.seen == settings_.release;
  // Memory that nobody wrote holds other numbers every time.
  const bool has_changed = has_numbers && is_same_release && !labels.observed.empty() &&
                           !now.contains(numbers_in(labels.observed)) && observed({.fill = kFill}) == now;
  return still_shows_[position] = !now.empty() && !has_changed;
}

// Against a baseline no signature is an excuse, except that of a finding which was accepted in the loaded code.
bool Triage::may_excuse(size_t position) {
  const Entry entry = findings_.entries()[position];
  const Finding& finding = findings_.all()[entry.finding];
  if (!finding.accepted || settings_.baseline == Baseline::Given) return false;
  if (settings_.baseline != Baseline::None) {
    const Witness& witness = finding.witnesses[entry.witness == Entry::kAlias ? 0 : entry.witness];
    const Labels& labels = witness.saved.labels;
    if (entry.target != settings_.target ||
        (finding.shipped && labels.seen != settings_.release && labels.against.empty()))
      return false;
    if (!is_of_the_load_.contains(position)) {
      const Hit own{witness.saved.program, experiments_.run_one(reducer_.subject(), witness.saved.program)};
      const Divergences theirs = experiments_.run_one(reducer_.baseline(), own.program);
      is_of_the_load_[position] =
          theirs.empty() || (!labels.against.empty() && !without_the_same(own.divergences, theirs).empty());
    }
    if (!is_of_the_load_[position]) return false;
  }
  return still_shows(position);
}

bool Triage::wants_evidence(size_t entry, const Signature& hit) {
  const auto hits = static_cast<uint64_t>(++hits_[entry]);
  if (std::has_single_bit(hits)) return true;
  return std::cmp_less_equal(hits, settings_.pace.proofs) && proven_.emplace(entry, to_text(essence_of(hit))).second;
}

Triage::Outcome Triage::count(size_t entry, FindingStatus status, const Inquiry& inquiry) {
  const Entry& own = findings_.entries()[entry];
  return {Result::Filed, file_({.status = status,
                                .finding = own.finding,
                                .signature = own.signature,
                                .alias = inquiry.alias,
                                .is_alias_needed = inquiry.is_alias_needed})};
}

// Runs the programs, and examines those that diverge like this until one of them is new.
std::optional<Triage::Outcome> Triage::first_new_among(std::span<const Program> programs, Observer observer, Kind kind,
                                                       const Inquiry& inquiry) {
  const std::vector<Divergences> shown = experiments_.run(observer, programs, {.brief = is_lethal(kind)});
  for (size_t i = 0; i < programs.size(); ++i) {
    if (shown[i].empty() || shown[i].front().kind != kind) continue;
    const Hit hit{programs[i], observer.target == settings_.target
                                   ? shown[i]
                                   : experiments_.run_one(reducer_.subject(), programs[i])};
    const Outcome outcome = hit.divergences.empty() ? Outcome{} : examine(hit, inquiry);
    if (outcome.finding != Diagnosis::kNoFinding && findings_.all()[outcome.finding].is_new()) return outcome;
  }
  return std::nullopt;
}

std::optional<Triage::Outcome> Triage::excuse_by_signature(const Hit& hit, Observer observer, const Inquiry& inquiry) {
  const Target& target = target_named(observer.target->name);
  const Signature met = signature_of_hit(hit.program, hit.worst(), target.style, settings_.budget);
  std::optional<size_t> fitting;
  for (size_t i = 0; i < findings_.entries().size(); ++i) {
    const Entry& entry = findings_.entries()[i];
    const bool is_own_case = entry.witness != Entry::kAlias &&
                             findings_.all()[entry.finding].witnesses[entry.witness].saved.program == hit.program;
    if (entry.target != &target || (fitting && !is_own_case) || !entry.signature.matches(met) ||
        is_avoided(entry.signature, inquiry.avoided) || (entry.is_exact && entry.signature != essence_of(met)) ||
        (entry.is_exact && inquiry.effort == Effort::Prove) || !may_excuse(i))
      continue;
    if (is_own_case || entry.is_exact) return count(i, FindingStatus::Known, inquiry);
    fitting = i;
  }
  if (!fitting) return std::nullopt;
  if (inquiry.avoided.size() < kMostAvoided && (inquiry.effort == Effort::Prove || wants_evidence(*fitting, met))) {
    Inquiry without = inquiry.deeper();
    const Signature& named = without.avoided.emplace_back(findings_.entries()[*fitting].signature);
    std::vector<Program> programs = experiments_.ablations(hit.program, named, *settings_.target);
    if (const auto other = first_new_among(programs, observer, hit.worst().kind, without)) return other;
  }
  return count(*fitting, FindingStatus::Known, inquiry);
}

std::optional<Triage::Outcome> Triage::excuse_by_layers(Hit& hit, const Inquiry& inquiry) {
  const Contract& contract = settings_.target->contract;
  const Signature calls = signature_of_calls(hit.program, hit.worst().kind, settings_.budget);
  for (const std::string_view name : settings_.target->layers) {
    const auto may_match = [&](const Entry& entry) {
      return entry.target->name == name && entry.signature.occurs_in(calls);
    };
    if (std::ranges::none_of(findings_.entries(), may_match)) continue;
    const Observer layer = reducer_.below(name);
    const Divergences theirs = experiments_.run_one(layer, hit.program);
    const Divergences rest = experiments_.beyond(hit, reducer_.subject(), layer, theirs);
    if (rest.size() == hit.divergences.size()) continue;
    std::optional<Outcome> outcome = excuse_by_signature({hit.program, theirs}, layer, inquiry);
    if (!outcome) continue;
    // What is only a note in the rest follows from the error.
    const bool is_all = rest.empty() || (contract.demands(hit.worst().kind) && !contract.demands(rest.front().kind));
    if (is_all || findings_.all()[outcome->finding].is_new()) return outcome;
    hit.divergences = rest;
    if ((outcome = excuse_by_signature(hit, reducer_.subject(), inquiry))) return outcome;
  }
  return std::nullopt;
}

// An accepted finding whose signature fits only lends its name.
Triage::Outcome Triage::file_baselines(const Hit& hit, FindingStatus status) {
  const Signature met = reducer_.signature_of(hit);
  std::optional<size_t> named;
  for (size_t i = 0; i < findings_.entries().size(); ++i) {
    const Entry& entry = findings_.entries()[i];
    const Finding& finding = findings_.all()[entry.finding];
    const bool is_own_case =
        entry.witness != Entry::kAlias && finding.witnesses[entry.witness].saved.program == hit.program;
    const bool can_name =
        finding.of_baseline ? finding.status == status : is_own_case || finding.accepted || finding.came_back;
    const bool is_contradicted = finding.listed && status == FindingStatus::Fixed && finding.status != status;
    if (can_name && !finding.is_new() && !is_contradicted && (is_own_case || (!named && entry.signature.matches(met))))
      named = i;
  }
  if (named) return count(*named, status, {});
  Diagnosis diagnosis{.status = status,
                      .program = hit.program,
                      .divergence = hit.worst(),
                      .signature = op_and_kind(met),
                      .layer = settings_.target->name};
  // A campaign has to know just which calls to steer around.
  if (status == FindingStatus::Known &&
      (is_lethal(met.kind) || (met.is_dangerous() && settings_.target->contract.is_exact()))) {
    diagnosis = describe(reducer_.minimize(hit, {}), met, {.depth = kDeepestBlame});
    diagnosis.status = status;
    diagnosis.alias = diagnosis.signature.matches(met) ? std::nullopt : std::optional(essence_of(met));
  }
  return {Result::Filed, file_(diagnosis)};
}

std::optional<Triage::Outcome> Triage::excuse_by_baseline(Hit& hit, const Inquiry& inquiry) {
  const Target& target = *settings_.target;
  Verdict theirs = experiments_.testbed().run_one(Side::Baseline, target, hit.program);
  // The baseline stops at an error of its own, so the last call is given to it alone.
  if (theirs.diverges() && !theirs.compared_last_call && target.style != Style::Whole) {
    const Program alone = inline_operands(hit.program, settings_.budget, /*keep_values=*/true).value_or(hit.program);
    if (Divergences ours = experiments_.run_one(reducer_.subject(), alone); !ours.empty())
      hit = {alone, std::move(ours)};
    theirs = experiments_.testbed().run_one(Side::Baseline, target, hit.program);
  }
  const Divergences rest =
      experiments_.beyond(hit, reducer_.subject(), reducer_.baseline(), theirs.at(hit.program.calls.size() - 1));
  if (rest.empty()) return file_baselines(hit, FindingStatus::Known);
  hit.divergences = rest;
  return excuse_by_signature(hit, reducer_.subject(), inquiry);
}

bool Triage::is_eagers(const Hit& hit) {
  const Target& target = *settings_.target;
  if (target.name == "eager" || target.style == Style::Gradients) return false;
  const Observer eager = reducer_.below("eager");
  const Divergences theirs = experiments_.run_one(eager, hit.program);
  // Where eager refuses a call, every target may, in any words.
  if (!theirs.empty() && theirs.front().kind == Kind::Refuses && hit.worst().kind == Kind::Refuses) return true;
  return !theirs.empty() && experiments_.beyond(hit, reducer_.subject(), eager, theirs).empty();
}

// A hit that a new finding's signature fits fails the run already, so it needs no evidence.
std::optional<Triage::Outcome> Triage::match_new(const Hit& hit, const Inquiry& inquiry,
                                                 bool only_found_against_baseline) {
  const Signature met = reducer_.signature_of(hit);
  for (size_t i = 0; i < findings_.entries().size(); ++i) {
    const Entry& entry = findings_.entries()[i];
    const Finding& finding = findings_.all()[entry.finding];
    if (finding.accepted || finding.of_baseline || finding.status != FindingStatus::New ||
        entry.target != settings_.target)
      continue;
    const Labels& labels = finding.head().saved.labels;
    if ((only_found_against_baseline && labels.against.empty()) || !labels.batch.empty() ||
        !entry.signature.matches(met))
      continue;
    if (finding.listed || still_shows(i)) return count(i, FindingStatus::New, inquiry);
  }
  return std::nullopt;
}

// It may take out of the hit the divergences that are explained.
std::optional<Triage::Outcome> Triage::excuse(Hit& hit, const Inquiry& inquiry) {
  std::optional<Outcome> outcome;
  if (settings_.baseline != Baseline::None) {
    outcome = excuse_by_baseline(hit, inquiry);
    return outcome ? outcome : match_new(hit, inquiry, false);
  }
  outcome = match_new(hit, inquiry, /*only_found_against_baseline=*/true);
  if (!outcome) outcome = excuse_by_signature(hit, reducer_.subject(), inquiry);
  if (!outcome) outcome = excuse_by_layers(hit, inquiry);
  if (!outcome && is_eagers(hit)) outcome = {Result::EagerShowsTheSame};
  return outcome ? outcome : match_new(hit, inquiry, false);
}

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
  if (signature.needs.reason().empty() || !(signature.is_dangerous() || signature.is_half_done())) return diagnosis;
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

// The hit does not repeat alone, so the programs that ran with it are shrunk instead.
Triage::Outcome Triage::diagnose_in_batch(const Hit& hit, const Inquiry& inquiry) {
  const Signature met = reducer_.signature_of(hit);
  Company company = inquiry.company != nullptr ? *inquiry.company : Company{};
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
  Divergences shown = company.programs.empty() ? Divergences{} : shown_by(reducer_.subject(), company);
  if (shown.empty()) return {Result::Filed, file_(diagnosis)};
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
  if (!is_old && shown_by(reducer_.subject(), company, kFill).empty()) return {Result::Filed, file_(diagnosis)};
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
