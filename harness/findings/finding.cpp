#include "harness/findings/finding.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>
#include <sstream>

#include "harness/generate/editing.h"
#include "harness/minimize/plainer_ops.h"
#include "harness/program/expectations.h"
#include "harness/program/usage.h"

namespace stridefuzz {
namespace {

// By name, since the twins of an op have their parameters in other places.
bool share_a_feature(const Pattern& a, const Pattern& b) {
  const std::vector<std::string> words = feature_words(a);
  return std::ranges::find_first_of(words, feature_words(b)) != words.end();
}

}  // namespace

std::set<std::string> culprits_of(const Signature& signature) {
  std::map<int, std::set<std::string>> by_elaborateness;
  for (size_t i = 0; i < signature.call_count(); ++i) {
    const Pattern& call = signature.call(i);
    if (call.op() == nullptr) {
      by_elaborateness[-1].emplace(call.op_name());
    } else {
      by_elaborateness[std::min(elaborateness(*call.op()), 2)].insert(stem_of(*call.op()));
    }
  }
  return by_elaborateness.rbegin()->second;
}

std::vector<Program> programs_of(const Case& saved) {
  if (saved.labels.batch.empty()) return {saved.program};
  std::vector<int32_t> starts;
  std::istringstream numbers(saved.labels.batch);
  for (int32_t start = 0; numbers >> start && start > (starts.empty() ? 0 : starts.back());) starts.push_back(start);
  if (!numbers.eof() || starts.empty() || std::cmp_greater_equal(starts.back(), saved.program.calls.size()))
    throw InputError(fmt::format("batch: expected rising positions of calls, but found '{}'", saved.labels.batch));
  return split_program(saved.program, starts);
}

// A target without spellings takes the calls as they are, and the public functions make just those.
bool Finding::shows_in_public_spelling() const {
  return std::ranges::any_of(witnesses, [&](const Witness& witness) {
    const Program& program = witness.saved.program;
    return target->has(setting::kSpelling) ? has_setting(program, setting::kSpelling)
                                           : !program.calls.back().op->name.starts_with('_');
  });
}

std::string Finding::cause() const {
  for (const Witness& witness : witnesses) {
    if (!witness.saved.labels.cause.empty()) return witness.saved.labels.cause;
  }
  return "";
}

Finding& FindingList::add(Finding finding) {
  Finding& added = findings_.emplace_back(std::move(finding));
  for (size_t i = 0; i < added.witnesses.size(); ++i)
    entries_.push_back({added.witnesses[i].signature, findings_.size() - 1, added.target, i});
  added.target = &target_;
  return added;
}

Finding* FindingList::find(std::string_view id) {
  const auto found = std::ranges::find(findings_, id, &Finding::id);
  return found == findings_.end() ? nullptr : &*found;
}

// Grouping is a guess, so it never adds to a finding that has been accepted.
bool FindingList::belongs_to(const Diagnosis& diagnosis, const Finding& finding) const {
  const Signature& signature = diagnosis.signature;
  if (!finding.listed || finding.accepted || finding.came_back || finding.status != diagnosis.status ||
      finding.severity() != target_.severity(signature.kind) ||
      (diagnosis.status == FindingStatus::New && !finding.head().signature.is_of_the_same_use(signature)) ||
      finding.head().saved.labels.batch.empty() != diagnosis.batch.empty())
    return false;
  if (finding.causes.contains(diagnosis.cause)) return true;
  return std::ranges::any_of(finding.witnesses, [&](const Witness& witness) {
    const Signature& other = witness.signature;
    if (other == signature) return true;
    if (diagnosis.status != FindingStatus::New)
      return other.op_index == signature.op_index && other.kind == signature.kind;
    const bool same_layer = target_.layers.empty() || witness.saved.labels.layer == diagnosis.layer;
    if (!same_layer || other.is_half_done() != signature.is_half_done() || culprits_of(other) != culprits_of(signature))
      return false;
    if (signature.op() != nullptr && !signature.op()->has_rule())
      return other.kind == signature.kind || share_a_feature(other, signature);
    const Features marks = signature.needs.marks();
    return other.kind == signature.kind || marks.includes(other.needs.marks()) || other.needs.marks().includes(marks);
  });
}

void FindingList::add_finding(const Diagnosis& diagnosis) {
  // By status. An id may also be taken by a finding that needs a detail which this one lacks.
  constexpr std::string_view kEndings[] = {"", "-baseline", "-fixed", "-flaky"};
  const std::string stem =
      fmt::format("{}{}{}", finding_id(target_.name, diagnosis.signature), diagnosis.batch.empty() ? "" : "-batch",
                  kEndings[static_cast<size_t>(diagnosis.status)]);
  std::string id = stem;
  for (int number = 2; find(id) != nullptr; ++number) id = fmt::format("{}-{}", stem, number);
  findings_.push_back(
      {.id = id,
       .target = &target_,
       .status = diagnosis.status,
       .seconds_to_minimize = diagnosis.seconds,
       .of_baseline = diagnosis.status == FindingStatus::Known || diagnosis.status == FindingStatus::Fixed,
       .libraries = libraries_});
}

const Witness* FindingList::add_witness(size_t position, const Diagnosis& diagnosis) {
  Finding& finding = findings_[position];
  const auto is_covered = [&](const Witness& other) {
    return other.signature == diagnosis.signature ||
           (!diagnosis.is_minimized && diagnosis.status != FindingStatus::New);
  };
  if (std::ranges::any_of(finding.witnesses, is_covered)) return nullptr;
  Witness witness{diagnosis.signature, case_with_expectations(diagnosis.program)};
  Labels& labels = witness.saved.labels = labels_;
  labels.finding = finding.id;
  labels.layer = target_.layers.empty() ? "" : diagnosis.layer;
  labels.batch = fmt::format("{}", fmt::join(diagnosis.batch, " "));
  labels.signature = to_text(diagnosis.signature);
  labels.observed = diagnosis.divergence.detail;
  labels.about = to_text(diagnosis.divergence.about());
  if (diagnosis.rate.is_intermittent()) labels.rate = to_text(diagnosis.rate);
  if (finding.of_baseline) {
    labels.against.clear();
    labels.reason =
        diagnosis.status == FindingStatus::Known ? "The baseline shows the same." : "Only the baseline has it.";
  }
  entries_.push_back({witness.signature, position, &target_, finding.witnesses.size()});
  finding.witnesses.push_back(std::move(witness));
  if (!target_.contract.is_worse(diagnosis.signature.kind, finding.head().signature.kind))
    return &finding.witnesses.back();
  std::swap(finding.witnesses.front(), finding.witnesses.back());
  for (Entry& entry : entries_) {
    if (entry.finding == position && entry.witness == 0) entry.witness = finding.witnesses.size() - 1;
  }
  entries_.back().witness = 0;
  return &finding.head();
}

FindingList::Filed FindingList::file(const Diagnosis& diagnosis) {
  const bool is_there = diagnosis.finding != Diagnosis::kNoFinding;
  size_t position = is_there ? diagnosis.finding : diagnosis.place;
  if (position == Diagnosis::kNoFinding)
    position =
        std::ranges::find_if(findings_, [&](const Finding& f) { return belongs_to(diagnosis, f); }) - findings_.begin();
  if (position == findings_.size()) add_finding(diagnosis);
  const Witness* witness = is_there ? nullptr : add_witness(position, diagnosis);
  Finding& finding = findings_[position];
  // A finding that is fixed in one program may still show in another.
  finding.status = finding.listed ? std::min(finding.status, diagnosis.status) : diagnosis.status;
  finding.listed = true;
  if (finding.is_new() || !finding.head().saved.labels.against.empty()) finding.libraries = libraries_;
  if (diagnosis.status != FindingStatus::Fixed) ++finding.hits;
  if (!diagnosis.cause.empty()) finding.causes.insert(diagnosis.cause);
  if (diagnosis.alias) {
    entries_.push_back({*diagnosis.alias, position, &target_, Entry::kAlias, !diagnosis.is_alias_needed});
    const std::string caller(diagnosis.alias->op_name());
    if (diagnosis.alias->op_index != diagnosis.signature.op_index && target_.style != Style::Whole &&
        std::ranges::find(finding.callers, caller) == finding.callers.end())
      finding.callers.push_back(caller);
  }
  return {position, witness};
}

}  // namespace stridefuzz
