#include "harness/campaign/trial.h"

#include <fmt/format.h>

#include <utility>

#include "harness/cases/printer.h"
#include "harness/save/regressions.h"
#include "harness/save/releases.h"
#include "harness/system/interrupt.h"
#include "harness/targets/libtorch/libtorch.h"

namespace stridefuzz {

namespace {

std::unique_ptr<Hub> hub_for(const Target& target, const RunOptions& options, std::string python) {
  if (python.empty()) python = options.python;
  const auto is_python = [](const std::string& library) { return library.ends_with(".py"); };
  const bool needs_python = !target.in_libtorch || !python.empty() ||
                            std::any_of(options.libraries.begin(), options.libraries.end(), is_python);
  if (!needs_python || !target.in_python()) return nullptr;
  return std::make_unique<Hub>(python.empty() ? default_python() : python, target, options.libraries);
}

}  // namespace

Trial::Trial(Run& run, const Target& target, Budget budget, const std::string& python)
    : run_(run),
      hub_(hub_for(target, run.options(), python)),
      setup_{&target, run.options().libraries, hub_ ? hub_->fd() : -1, hub_ ? hub_->release() : libtorch_version()},
      triage_(setup_, budget, run.options().timeout_seconds, ledger_,
              [this](const Finding& finding) { announce(finding); }) {
  load();
  triage_.sandbox().start();
}

void Trial::load() {
  // What a lower layer is known to get wrong shows on the target too, in the programs that it is wrong about.
  std::vector<std::string_view> names{setup_.target->name};
  names.insert(names.end(), setup_.target->layers.begin(), setup_.target->layers.end());
  for (Finding& finding : load_findings(run_.known_folders(), names)) {
    finding.accepted = Releases(finding.head().saved.labels.releases).contains(setup_.release);
    finding.came_back = !finding.accepted;
    const auto layer = static_cast<size_t>(std::find(names.begin(), names.end(), finding.target->name) - names.begin());
    for (Witness& witness : finding.witnesses) witness.signature.layer = layer;
    finding.borrowed = std::exchange(finding.target, setup_.target) != setup_.target;
    if (finding.accepted || !finding.borrowed) ledger_.add(std::move(finding));
  }
  for (Finding& finding : load_findings(std::array{new_folder(run_.options().corpus)}, std::span(names).first(1))) {
    // Its twin was accepted, or ships with a later version of the tool.
    const Finding* twin = ledger_.find(finding.id);
    if (twin == nullptr) ledger_.add(std::move(finding));
  }
}

void Trial::announce(const Finding& finding) {
  const Witness& witness = finding.witnesses.back();
  Console& console = run_.console();
  console.line(headline(finding, witness));
  if (finding.status == FindingStatus::Flaky) return;
  try {
    console.line("      saved as " + save_witness(new_folder(run_.written_corpus()), finding, witness).string());
  } catch (const std::system_error& error) {
    run_.could_not(fmt::format("{}. The case is:\n{}", error.what(), print_case(witness.saved)));
  }
}

void Trial::review_findings() {
  std::vector<std::pair<Program, Divergence>> others;
  for (Finding& finding : ledger_.findings()) {
    const bool was_accepted = finding.accepted || finding.came_back;
    if (was_accepted && !setup_.runs_in_callback()) {
      ledger_.expect(finding);
      continue;
    }
    finding.status = FindingStatus::Fixed;
    finding.listed = was_accepted;
    for (const Witness& witness : finding.witnesses) {
      const Program& program = witness.saved.program;
      const Verdict verdict = triage_.check(program);
      if (!verdict) continue;
      if (witness.signature.is_dangerous()) triage_.sandbox().reset();
      if (!witness.signature.matches(triage_.signature_of_hit(program, *verdict))) {
        others.emplace_back(program, *verdict);
        continue;
      }
      if (!finding.accepted && triage_.needs_libraries(program, verdict->kind)) finding.libraries = setup_.libraries;
      ledger_.publish(finding);
      ++finding.hits;
    }
    if (finding.status == FindingStatus::New) run_.console().line(headline(finding, finding.head()));
    // Its signatures could otherwise claim a hit, and show a case that no longer fails.
    if (!finding.accepted && finding.status == FindingStatus::Fixed) ledger_.retire(finding);
  }
  for (const auto& [program, divergence] : others) report(program, divergence, false);
}

std::optional<Triage::Result> Trial::judge(const Program& program, bool always_minimize, Tally& counted) {
  triage_.sandbox().take_tally();
  const Verdict verdict = triage_.check(program);
  counted = triage_.sandbox().take_tally();
  if (verdict && is_lethal(verdict->kind)) counted.count_call(*program.calls[verdict->position].op, 0);
  tally_->add(counted);
  if (!verdict) return std::nullopt;
  Triage::Result result = triage_.identify(program, *verdict, always_minimize);
  result.divergence = *verdict;
  triage_.sandbox().reset();
  if (result.finding != nullptr) ++result.finding->hits;
  return result;
}

std::optional<Triage::Result> Trial::replay(const Case& replayed, const std::filesystem::path& path,
                                            bool always_minimize) {
  Tally counted{};
  if (std::optional<Triage::Result> result = judge(replayed.program, always_minimize, counted)) {
    if (result->finding == nullptr) {
      run_.could_not(fmt::format("{}: eager diverges too, so {} is not blamed; try --target eager", path.string(),
                                 setup_.target->name));
      return std::nullopt;
    }
    run_.console().line(fmt::format("{}: {} {} [{}] {}", path.string(), name_of(result->finding->status),
                                    result->finding->id, name_of(result->divergence.kind), result->divergence.detail));
    return result;
  }
  std::optional<Witness> witness = as_witness(replayed, path);
  const std::string& host = replayed.labels.host;
  const bool was_a_finding =
      witness && witness->saved.labels.target == setup_.target->name && (host.empty() || host == setup_.host());
  if (counted.skipped > 0) {
    const auto& last = counted.ops[replayed.program.calls.back().op->index];
    if (counted.calls == 0 || (was_a_finding && last.calls == 0 && last.skipped > 0)) {
      run_.could_not(fmt::format("{}: {} be compared: {}", path.string(),
                                 counted.calls == 0 ? "no call could" : "the call that diverged could not",
                                 counted.skips[0].reason.data()));
      return std::nullopt;
    }
  }
  if (was_a_finding) {
    Finding* finding = ledger_.find(replayed.labels.finding);
    if (finding == nullptr) {
      finding = &ledger_.add({.id = replayed.labels.finding, .target = setup_.target});
      finding->witnesses.push_back(std::move(*witness));
    }
    if (!std::exchange(finding->listed, true)) finding->status = FindingStatus::Fixed;
  }
  run_.console().line(fmt::format("{}: {}", path.string(), was_a_finding ? "fixed" : "agrees"));
  return std::nullopt;
}

void Trial::report(const Program& program, const Divergence& divergence, bool recognized) {
  Finding* finding = triage_.identify(program, divergence, recognized).finding;
  if (finding != nullptr && (!recognized || finding->hits == 0)) ++finding->hits;
}

void Trial::report(const Diagnosis& diagnosis, const Signature& hit) {
  Finding& finding = triage_.adopt(diagnosis, hit);
  if (finding.status == FindingStatus::Flaky) ++finding.hits;  // the job counts the others, once the board has them
}

void Trial::collect(Slot& slot) {
  tally_->add(std::exchange(slot.tally, {}));
  ledger_.collect_hits(slot);
}

bool Trial::has_new_error() const {
  const auto& findings = ledger_.findings();
  return std::any_of(findings.begin(), findings.end(),
                     [&](const Finding& f) { return f.fails_run(run_.options().strict); });
}

int Trial::count(FindingStatus status) const {
  const auto& findings = ledger_.findings();
  return static_cast<int>(std::count_if(findings.begin(), findings.end(),
                                        [&](const Finding& f) { return f.listed && f.status == status; }));
}

TargetSummary& Trial::close() {
  triage_.sandbox().reset();
  TargetSummary& summary = run_.summary().targets.emplace_back(
      TargetSummary{setup_.target, setup_.release, std::string(setup_.host()), *tally_});
  summary.timeline = timeline_;
  for (const Finding& finding : ledger_.findings()) {
    if (finding.listed) summary.findings.push_back(finding);
  }
  return summary;
}

void for_each_trial(Run& run, Budget budget, const std::function<void(Trial&)>& body) {
  for (const Target* target : run.targets()) {
    if (!run.summary().complete || interrupted()) break;
    try {
      Trial trial(run, *target, budget);
      body(trial);
    } catch (const TargetError& error) {
      run.could_not(error.what());
    }
  }
}

}  // namespace stridefuzz
