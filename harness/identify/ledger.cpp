#include "harness/identify/ledger.h"

#include <utility>

#include "harness/identify/causes.h"

namespace stridefuzz {

Finding& Ledger::add(Finding finding) {
  Finding& added = findings_.emplace_back(std::move(finding));
  if (added.status == FindingStatus::Flaky) return added;
  for (const Witness& witness : added.witnesses) {
    entries_.push_back({{&added, witness.signature}});
    if (added.accepted) continue;
    // A saved case does not say which function raised, so its cause is only the end of a fresh one's.
    const Labels& labels = witness.saved.labels;
    added.causes.insert(
        cause_of(witness.signature, {0, witness.signature.kind, labels.observed}, *added.target, labels.layer));
  }
  return added;
}

void Ledger::learn(Finding& finding, const Signature& signature) {
  const bool is_new =
      std::none_of(entries_.begin(), entries_.end(), [&](const Entry& e) { return e.match.signature == signature; });
  if (is_new) entries_.push_back({{&finding, signature}});
  publish(finding);
}

void Ledger::publish(Finding& finding) {
  finding.listed = true;
  finding.status = finding.accepted ? FindingStatus::Known : FindingStatus::New;
  expect(finding);
}

void Ledger::expect(Finding& finding) {
  for (Entry& entry : entries_) {
    if (entry.match.finding == &finding && !std::exchange(entry.posted, true)) post(finding, entry.match.signature);
  }
}

void Ledger::retire(const Finding& finding) {
  std::erase_if(entries_, [&](const Entry& entry) { return entry.match.finding == &finding; });
}

void Ledger::mute(Finding& finding, const Signature& signature) { post(finding, signature); }

// With a full board, hits still reach the supervisor, only more slowly.
void Ledger::post(Finding& finding, const Signature& signature) {
  if (posted_for_.size() == kMaxSignatures) return;
  posted_for_.push_back(&finding);
  board_->post(signature);
}

std::optional<Ledger::Match> Ledger::match(const Signature& hit) {
  for (const Entry& entry : entries_) {
    if (entry.match.signature.matches(hit)) return entry.match;
  }
  return std::nullopt;
}

bool Ledger::may_match(const Signature& calls) const {
  return std::any_of(entries_.begin(), entries_.end(),
                     [&](const Entry& entry) { return entry.match.signature.may_match(calls); });
}

Finding* Ledger::find(std::string_view id) {
  const auto found =
      std::find_if(findings_.begin(), findings_.end(), [&](const Finding& finding) { return finding.id == id; });
  return found == findings_.end() ? nullptr : &*found;
}

Finding* Ledger::relative_of(const Signature& signature, bool needs_libraries, bool across_twins,
                             const std::string& cause, std::string_view layer) {
  const Features marks = signature.needs.marks();
  for (Finding& finding : findings_) {
    if (finding.accepted || finding.status != FindingStatus::New || finding.came_back ||
        finding.libraries.empty() == needs_libraries)
      continue;
    const auto is_same = [&](const std::string& own) { return !own.empty() && cause.ends_with(own); };
    if (std::any_of(finding.causes.begin(), finding.causes.end(), is_same)) return &finding;
    for (const Witness& witness : finding.witnesses) {
      const Features others = witness.signature.needs.marks();
      const bool same_ops = across_twins ? have_same_culprits(witness.signature, signature)
                                         : witness.signature.op_index == signature.op_index;
      if (!same_ops || witness.signature.is_half_done() != signature.is_half_done()) continue;
      if (!finding.target->layers.empty() && witness.saved.labels.layer != layer) continue;
      const Contract& contract = finding.target->contract;
      if (contract.severity(witness.signature.kind) != contract.severity(signature.kind)) continue;
      if (witness.signature.kind == signature.kind || marks.includes(others) || others.includes(marks)) return &finding;
    }
  }
  return nullptr;
}

void Ledger::collect_hits(Slot& slot) {
  for (size_t i = 0; i < posted_for_.size(); ++i) {
    Finding& finding = *posted_for_[i];
    if (slot.hits[i] > 0 && !finding.listed) publish(finding);
    finding.hits += std::exchange(slot.hits[i], 0);
  }
}

}  // namespace stridefuzz
