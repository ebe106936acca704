#include "harness/findings/finding.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <sstream>

#include "harness/generate/editing.h"
#include "harness/minimize/plainer_ops.h"
#include "harness/program/expectations.h"
#include "harness/program/usage.h"

namespace stridefuzz {

bool Witness::is_hazardous_on(const Target& target) const {
  const std::string& label = saved.labels.signature;
  const bool half_done =
      label.find("a-refused-write") != std::string::npos || label.find(":half-done") != std::string::npos;
  return saved.labels.batch.empty() && is_hazardous(signature.kind, half_done, target);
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

// Whether one of its cases can be written with public functions, and without torch.ops.aten.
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
  Signature signature = head().signature;
  if (!signature.is_computed()) return "";
  if (signature.is_in_python()) signature.layer.clear();  // one function serves several layers
  return to_text(signature);
}

Finding& FindingList::add(Finding finding) {
  Finding& added = findings_.emplace_back(std::move(finding));
  for (size_t i = 0; i < added.witnesses.size(); ++i) {
    const auto& [signature, saved] = added.witnesses[i];
    entries_.push_back({symptom_of_case(saved, signature), findings_.size() - 1, added.target, i});
  }
  added.target = &target_;
  return added;
}

Finding* FindingList::find(std::string_view id) {
  const auto found = std::ranges::find_if(
      findings_, [&](const Finding& each) { return each.id == id || std::ranges::count(each.aliases, id) > 0; });
  return found == findings_.end() ? nullptr : &*found;
}

void FindingList::add_finding(const Diagnosis& diagnosis) {
  // By status. An id may also be taken by an accepted finding whose cases no longer diverge.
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

void FindingList::add_hazard(const Witness& witness) {
  if (!witness.is_hazardous_on(target_)) return;
  if (const std::optional<Hazard> hazard = hazard_of(witness.saved.program, target_)) hazards_.push_back(*hazard);
}

// A new finding keeps a few cases, each with other ops.
const Witness* FindingList::add_witness(size_t position, const Diagnosis& diagnosis) {
  constexpr size_t kMostCases = 4;
  Finding& finding = findings_[position];
  const auto has_same_ops = [&](const Witness& other) {
    return other.signature.kind == diagnosis.signature.kind && has_only_ops_of(other.saved.program, diagnosis.program);
  };
  const size_t most = diagnosis.status == FindingStatus::New ? kMostCases : 1;
  if (finding.witnesses.size() >= most || std::ranges::any_of(finding.witnesses, has_same_ops)) return nullptr;
  Witness witness{diagnosis.signature, case_with_expectations(diagnosis.program)};
  Labels& labels = witness.saved.labels = labels_;
  labels.finding = finding.id;
  labels.layer = target_.layers.empty() ? "" : diagnosis.signature.layer;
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
  entries_.push_back({symptom_of_case(witness.saved, witness.signature), position, &target_, finding.witnesses.size()});
  return &finding.witnesses.emplace_back(std::move(witness));
}

FindingList::Filed FindingList::file(const Diagnosis& diagnosis) {
  const bool is_there = diagnosis.finding != Diagnosis::kNoFinding;
  size_t position = is_there ? diagnosis.finding : diagnosis.place;
  // Another job may have filed the same cause meanwhile.
  const auto is_its_own = [&](const Finding& finding) {
    return !finding.accepted && !finding.came_back && finding.status == diagnosis.status &&
           finding.head().signature.is_of_same_cause(diagnosis.signature);
  };
  if (position == Diagnosis::kNoFinding) position = std::ranges::find_if(findings_, is_its_own) - findings_.begin();
  if (position == findings_.size()) add_finding(diagnosis);
  Finding& finding = findings_[position];
  // Calls are skipped only once the run has met the bug, since it might be fixed.
  for (size_t i = 0; i < finding.witnesses.size() && finding.hits == 0 && diagnosis.status <= FindingStatus::Known &&
                     !finding.of_baseline;
       ++i)
    add_hazard(finding.witnesses[i]);
  const Witness* witness = is_there ? nullptr : add_witness(position, diagnosis);
  // A finding that is fixed in one program may still show in another.
  finding.status = finding.listed ? std::min(finding.status, diagnosis.status) : diagnosis.status;
  finding.listed = true;
  if (finding.is_new() || !finding.head().saved.labels.against.empty()) finding.libraries = libraries_;
  if (diagnosis.status != FindingStatus::Fixed) ++finding.hits;
  for (const Symptom& symptom : diagnosis.further_symptom) entries_.push_back({symptom, position, &target_});
  hazards_.insert(hazards_.end(), diagnosis.further_hazard.begin(), diagnosis.further_hazard.end());
  if (!diagnosis.caller.empty() && std::ranges::count(finding.callers, diagnosis.caller) == 0)
    finding.callers.push_back(diagnosis.caller);
  return {position, witness};
}

}  // namespace stridefuzz
