// The part of the triage that looks for evidence that a divergence is old.
#include <bit>
#include <utility>

#include "harness/findings/triage.h"
#include "harness/generate/inline_operands.h"

namespace stridefuzz {
namespace {

constexpr size_t kMostAvoided = 3;

// The wording of an observation may change with the tool, but its numbers do not.
std::string numbers_in(std::string text) {
  std::erase_if(text, [](char c) { return c < '0' || c > '9'; });
  return text;
}

bool is_avoided(const Signature& signature, std::span<const Signature> avoided) {
  return std::ranges::find(avoided, signature) != avoided.end();
}

}  // namespace

// A finding stands for nothing once its own case no longer diverges, or shows other numbers on the same release.
bool Triage::still_shows(size_t position) {
  const Entry entry = findings_.entries()[position];
  if (entry.witness == Entry::kAlias) return true;
  if (const auto known = still_shows_.find(position); known != still_shows_.end()) return known->second;
  const Case saved = findings_.all()[entry.finding].witnesses[entry.witness].saved;
  const Labels& labels = saved.labels;
  if ((!labels.host.empty() && labels.host != settings_.host) || !labels.batch.empty() || !labels.rate.empty())
    return true;
  const auto observed = [&](Conditions conditions) {
    std::set<std::string> numbers;
    for (const Divergence& each :
         experiments_.testbed().run_one(Side::Subject, *entry.target, saved.program, conditions).divergences)
      numbers.insert(numbers_in(each.detail));
    return numbers;
  };
  const Kind kind = entry.signature.kind;
  const std::set<std::string> now = observed({.fresh = entry.signature.is_dangerous()});
  // Releases that wrote no label `about` named another element of a twin's result, with fewer digits.
  const bool has_values = kind == Kind::Values && !(labels.about.empty() && has_unruled_op(saved.program));
  const bool has_numbers = has_values || kind == Kind::Shape || kind == Kind::Strides || kind == Kind::Cosmetic;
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
    Outcome outcome = hit.divergences.empty() ? Outcome{} : examine(hit, inquiry);
    if (outcome.finding != Diagnosis::kNoFinding && findings_.all()[outcome.finding].is_new()) return outcome;
  }
  return std::nullopt;
}

std::optional<Triage::Outcome> Triage::excuse_by_signature(const Hit& hit, Observer observer, const Inquiry& inquiry) {
  const Target& target = target_named(observer.target->name);
  const Signature met =
      signature_of_hit(hit.program, hit.worst(), target.style, budget_for(hit.program, settings_.budget));
  std::optional<size_t> fitting;
  for (size_t i = 0; i < findings_.entries().size(); ++i) {
    const Entry& entry = findings_.entries()[i];
    if (entry.target != &target || !entry.signature.matches(met)) continue;
    const bool is_own_case = entry.witness != Entry::kAlias &&
                             findings_.all()[entry.finding].witnesses[entry.witness].saved.program == hit.program;
    if ((fitting && !is_own_case) || is_avoided(entry.signature, inquiry.avoided) ||
        (entry.is_exact && entry.signature != essence_of(met)) || (entry.is_exact && inquiry.effort == Effort::Prove) ||
        !may_excuse(i))
      continue;
    if (is_own_case || entry.is_exact) return count(i, FindingStatus::Known, inquiry);
    fitting = i;
  }
  if (!fitting) return std::nullopt;
  // A report's bug is wanted even if it is known, and no other is looked for behind it.
  if (!settings_.keeps_ops && inquiry.avoided.size() < kMostAvoided &&
      (inquiry.effort == Effort::Prove || wants_evidence(*fitting, met))) {
    Inquiry without = inquiry.deeper();
    const Signature& named = without.avoided.emplace_back(findings_.entries()[*fitting].signature);
    std::vector<Program> programs = experiments_.ablations(hit.program, named, *settings_.target, inquiry.avoided);
    if (const auto other = first_new_among(programs, observer, hit.worst().kind, without)) return other;
  }
  return count(*fitting, FindingStatus::Known, inquiry);
}

std::optional<Triage::Outcome> Triage::excuse_by_layers(Hit& hit, const Inquiry& inquiry) {
  const Contract& contract = settings_.target->contract;
  const Signature calls = signature_of_calls(hit.program, hit.worst().kind, budget_for(hit.program, settings_.budget));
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
    outcome = excuse_by_signature(hit, reducer_.subject(), inquiry);
    if (outcome) return outcome;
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

// The other target stops at an error of its own. The hit is then cut down to its last call, if that still diverges.
Divergences Triage::last_call_on(Observer other, Hit& hit) {
  const Conditions conditions{.runs = experiments_.runs()};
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

std::optional<Triage::Outcome> Triage::excuse_by_baseline(Hit& hit, const Inquiry& inquiry) {
  const Divergences theirs = last_call_on(reducer_.baseline(), hit);
  const Divergences rest = experiments_.beyond(hit, reducer_.subject(), reducer_.baseline(), theirs);
  if (rest.empty()) return file_baselines(hit, FindingStatus::Known);
  hit.divergences = rest;
  return excuse_by_signature(hit, reducer_.subject(), inquiry);
}

bool Triage::is_eagers(Hit hit) {
  const Target& target = *settings_.target;
  // Without a rule, a call is compared only if eager has passed it.
  if (target.name == "eager" || target.style == Style::Gradients || !hit.program.calls.back().op->has_rule())
    return false;
  const Observer eager = reducer_.below("eager");
  const Divergences theirs = last_call_on(eager, hit);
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

}  // namespace stridefuzz
