#include "harness/campaign/target_run.h"

#include <fmt/format.h>

#include <iterator>
#include <sstream>
#include <utility>

#include "harness/campaign/write_up.h"
#include "harness/minimize/plainer_ops.h"
#include "harness/oracle/unsupported.h"
#include "harness/os/files.h"
#include "harness/os/interrupt.h"
#include "harness/program/printer.h"
#include "harness/program/releases.h"
#include "harness/report/regressions.h"
#include "harness/report/reproducer.h"
#include "harness/worker/libtorch.h"

namespace stridefuzz {
namespace {

std::string reasons_for_skips(const Tally& counted) {
  std::string reasons;
  for (const Tally::Skips& skips : counted.skips) {
    if (skips.calls > 0) reasons += fmt::format("{}{}", reasons.empty() ? "" : "; ", skips.reason.data());
  }
  return reasons;
}

bool cpu_has(const std::string& flag) {
  std::istringstream words(read_file("/proc/cpuinfo"));
  return std::find(std::istream_iterator<std::string>(words), {}, flag) != std::istream_iterator<std::string>();
}

}  // namespace

std::string why_not_judged(std::span<const Verdict> verdicts, const Tally& counted) {
  if (counted.calls == 0 && counted.skipped == 0) return "it has no call to compare";
  if (counted.skipped == 0 || (counted.calls > 0 && std::ranges::all_of(verdicts, &Verdict::compared_last_call)))
    return "";
  return fmt::format("{} be compared: {}", counted.calls == 0 ? "no call could" : "its last call could not",
                     reasons_for_skips(counted));
}

TargetRun::TargetRun(Run& run, const Target& target, Budget budget, const std::optional<Python>& python)
    : run_(run), python_(python.value_or(run.python())) {
  const Baseline baseline = start(target, budget, python.has_value());
  const bool hosts_differ = target.in_libtorch && !target.source.empty();
  const std::string host(setup_.host());
  findings_ =
      std::make_unique<FindingList>(target,
                                    Labels{.target = target.name,
                                           .host = hosts_differ ? host : "",
                                           .seen = setup_.release,
                                           .against = against_,
                                           .origin = std::string(python_.code == Code::Users ? "" : kFromReport),
                                           .device = setup_.device},
                                    setup_.libraries);
  TriageSettings settings{&target, setup_.tuning(), budget, baseline, setup_.release, host, run.options().keeps_ops};
  // Only the process that has called the Python API can run a script with its op.
  if (run.options().hub_fd < 0) {
    settings.refine = [this](Signature& signature, const Hit& hit) {
      refine_in_python(
          signature, hit, !setup_.in_python(), [this]() -> const Setup& { return in_python(); },
          run_.options().timeout_seconds);
    };
  }
  triage_ = std::make_unique<Triage>(std::move(settings), *sandboxes_, *findings_,
                                     [this](const Diagnosis& diagnosis) { return file(diagnosis); });
  load();
  run.begin();
  run.name_pytorch(setup_.release, setup_.in_python() ? setup_.folder : libtorch_folder());
}

void TargetRun::load() {
  // What a lower layer is known to get wrong shows on the target too, in the programs that it is wrong about.
  std::vector<std::string_view> names{setup_.target->name};
  names.insert(names.end(), setup_.target->layers.begin(), setup_.target->layers.end());
  const auto findings_in = [&](std::span<const std::filesystem::path> folders,
                               std::span<const std::string_view> targets, bool also_by_layer) {
    std::vector<Finding> findings = load_findings(folders, targets, also_by_layer);
    for (Finding& finding : findings) {
      if (python_.code != Code::Users || run_.options().trust) break;
      withheld_ += static_cast<int>(
          std::erase_if(finding.witnesses, [](const Witness& each) { return !each.saved.labels.origin.empty(); }));
    }
    std::erase_if(findings, [](const Finding& finding) { return finding.witnesses.empty(); });
    return findings;
  };
  for (Finding& finding : findings_in(run_.known_folders(), names, /*also_by_layer=*/true)) {
    finding.accepted = Releases(finding.head().saved.labels.releases).contains(setup_.release);
    finding.came_back = !finding.accepted;
    if (finding.accepted || finding.head().saved.labels.target == setup_.target->name)
      findings_->add(std::move(finding));
  }
  for (Finding& finding :
       findings_in(std::array{new_folder(run_.options().corpus)}, std::span(names).first(1), /*also_by_layer=*/false)) {
    // An accepted finding with the same id takes precedence.
    if (findings_->find(finding.id) == nullptr) findings_->add(std::move(finding));
  }
}

size_t TargetRun::file(const Diagnosis& diagnosis) {
  const bool was_listed = diagnosis.finding != Diagnosis::kNoFinding && findings_->all()[diagnosis.finding].listed;
  const auto [position, witness] = findings_->file(diagnosis);
  const Finding& finding = findings_->all()[position];
  if (finding.of_baseline || (witness == nullptr && (was_listed || !finding.is_new() || finding.hits > 1)))
    return position;
  run_.console().line(headline(finding, witness != nullptr ? *witness : finding.head()));
  if (witness == nullptr || finding.status == FindingStatus::Flaky) return position;
  try {
    run_.console().line("      saved as " +
                        save_witness(new_folder(run_.written_corpus()), finding, *witness).string());
  } catch (const std::system_error& error) {
    run_.could_not(fmt::format("{}. The case is:\n{}", error.what(), print_case(witness->saved)));
  }
  return position;
}

// Whether a case that agrees here counts as fixed. If it was seen on this very release, it only needs another machine.
// In a gate, the baseline decides.
bool TargetRun::could_show_here(const Labels& labels, bool is_shipped) const {
  if (labels.device != setup_.device || (!labels.host.empty() && labels.host != setup_.host()) ||
      (!labels.cpu.empty() && !cpu_has(labels.cpu)))
    return false;
  const std::string seen = labels.seen.empty() ? labels.releases.substr(0, labels.releases.find("..")) : labels.seen;
  return !is_shipped || (against_.empty() && seen != setup_.release);
}

void TargetRun::review_findings() {
  if (withheld_ > 0)
    run_.console().line(fmt::format("cases from bug reports are left to `replay`, which confines them: {}", withheld_));
  size_t accepted = 0;
  const auto uncounted = std::make_unique<Tally>();
  for (size_t i = 0, loaded = findings_->all().size(); i < loaded && !interrupted(); ++i) {
    Finding& finding = findings_->all()[i];
    const bool was_accepted = finding.accepted || finding.came_back;
    // Accepted findings in ops without a rule are too many to replay. A campaign steers around one once it meets it.
    if (finding.head().saved.labels.target != setup_.target->name ||
        (was_accepted && has_unruled_op(finding.head().saved.program)) ||
        (was_accepted && accepted++ >= setup_.tuning().reviews))
      continue;
    for (const Witness& witness : std::vector(finding.witnesses))
      triage_case(witness.saved, run_case(witness.saved, *uncounted), false);
    // One that is accepted only for other releases was not expected here, so nothing has fixed it.
    if (finding.accepted && could_show_here(finding.head().saved.labels, finding.shipped) &&
        !std::exchange(finding.listed, true))
      finding.status = FindingStatus::Fixed;
  }
}

// Adds the label `about` to a case from an earlier release, so that it can get a short script.
void TargetRun::note_what_it_is_about(const Case& given, const Hit& hit) {
  Finding* finding = given.labels.about.empty() ? findings_->find(given.labels.finding) : nullptr;
  for (Witness& witness : finding != nullptr ? std::span(finding->witnesses) : std::span<Witness>()) {
    const auto own = std::ranges::find(hit.divergences, witness.signature.kind, &Divergence::kind);
    if (witness.saved.program != given.program) continue;
    const Divergence& shown = own != hit.divergences.end() ? *own : hit.worst();
    witness.saved.labels.about = to_text(shown.about());
    if (shown.kind == Kind::Values && has_unruled_op(given.program)) witness.saved.labels.observed = shown.detail;
  }
}

// The case of an earlier run may have an id that is made in another way today.
void TargetRun::note_earlier_id(const Labels& labels, const Judgement& judgement) {
  Finding& finding = *findings_->find(judgement.finding->id);
  if (labels.finding.empty() || labels.target != setup_.target->name ||
      std::ranges::count(findings_->all(), labels.finding, &Finding::id) > 0 ||
      std::ranges::count(finding.aliases, labels.finding) > 0)
    return;
  if (parse_signature(labels.signature).kind == judgement.divergence.kind) finding.aliases.push_back(labels.finding);
}

std::vector<Verdict> TargetRun::run_case(const Case& given, Tally& counted) {
  return sandboxes_->run_and_count(programs_of(given), counted, runs_for(given.labels));
}

std::optional<TargetRun::Judgement> TargetRun::triage_case(const Case& given, std::span<const Verdict> verdicts,
                                                           bool always_minimize) {
  const std::vector<Program> programs = programs_of(given);
  if (std::ranges::none_of(verdicts, &Verdict::diverges)) {
    triage_->screen(programs, verdicts, /*share=*/1);
    return std::nullopt;
  }
  const Contract& contract = setup_.target->contract;
  const auto gravity = [&](const Judgement& each) {
    return std::tuple(each.finding == nullptr || !each.finding->fails_run(run_.options().strict),
                      contract.severity(each.divergence.kind), each.finding == nullptr, each.divergence.kind);
  };
  std::optional<Judgement> gravest;
  std::optional<Hit> its_hit;
  for (size_t i = 0; i < programs.size(); ++i) {
    for (const Hit& hit : hits_of(programs[i], verdicts[i], *setup_.target, triage_->settings().budget)) {
      Triage::Outcome outcome =
          triage_->examine(hit, Triage::Effort::Prove, batch_mates_of(i, programs, verdicts, *setup_.target));
      const Judgement judgement{outcome.result == Triage::Result::Filed ? &findings_->all()[outcome.finding] : nullptr,
                                hit.worst(), std::move(outcome.reduced)};
      note_what_it_is_about(given, hit);
      if (!gravest || gravity(judgement) < gravity(*gravest)) std::tie(gravest, its_hit) = std::pair(judgement, hit);
    }
  }
  // Triage may have blamed an op that the given program does not call. The caller asked to keep its ops.
  if (run_.options().keeps_ops && gravest && gravest->reduced &&
      !has_only_ops_of(gravest->reduced->hit.program, given.program))
    gravest->reduced.reset();
  if (always_minimize && gravest && its_hit && gravest->finding != nullptr && !gravest->reduced && programs.size() == 1)
    gravest->reduced = triage_->minimize(*its_hit, runs_for(given.labels));
  return gravest;
}

std::optional<TargetRun::Judgement> TargetRun::judge(const Case& given, bool always_minimize, Tally& counted) {
  const std::vector<Verdict> verdicts = run_case(given, counted);
  tally_->add(counted);
  return triage_case(given, verdicts, always_minimize);
}

std::optional<TargetRun::Judgement> TargetRun::replay(const Case& replayed, const std::filesystem::path& path,
                                                      bool always_minimize) {
  Tally counted{};
  const std::vector<Verdict> verdicts = run_case(replayed, counted);
  tally_->add(counted);
  if (std::optional<Judgement> judgement = triage_case(replayed, verdicts, always_minimize)) {
    if (judgement->finding == nullptr) {
      run_.could_not(fmt::format("{}: eager diverges too, so {} is not blamed; try --target eager", path.string(),
                                 setup_.target->name));
      return std::nullopt;
    }
    note_earlier_id(replayed.labels, *judgement);
    run_.console().line(fmt::format("{}: {} {} [{}] {}", path.string(), name_of(judgement->finding->status),
                                    judgement->finding->id, name_of(judgement->divergence.kind),
                                    judgement->divergence.detail));
    return judgement;
  }
  if (const std::string& device = replayed.labels.device; !device.empty() && setup_.device.empty()) {
    run_.could_not(fmt::format("{}: it agrees on the CPU, but was found with --device {}", path.string(), device));
    return std::nullopt;
  }
  std::optional<Witness> witness = as_witness(replayed, path);
  const Finding* known = findings_->find(replayed.labels.finding);
  const bool is_expected = witness && Releases(replayed.labels.releases).contains(setup_.release) &&
                           witness->saved.labels.target == setup_.target->name;
  const bool is_told_by_baseline = known != nullptr && known->listed && known->status == FindingStatus::Fixed;
  const bool was_a_finding =
      is_expected && (is_told_by_baseline || could_show_here(replayed.labels, known != nullptr && known->shipped));
  if (const std::string why = why_not_judged(verdicts, counted); !why.empty()) {
    const std::string text = fmt::format("{}: {}", path.string(), why);
    // A shipped case may be skipped on another release or machine, or without an optional package. That is no failure.
    const bool may_not_run = has_unruled_op(replayed.program) || counts_against_the_target(verdicts.back().excuse);
    known != nullptr && known->shipped&& may_not_run ? run_.console().line(text) : run_.could_not(text);
    return std::nullopt;
  }
  if (was_a_finding) {
    Finding* finding = findings_->find(replayed.labels.finding);
    if (finding == nullptr) {
      finding = &findings_->add({.id = replayed.labels.finding, .target = setup_.target});
      finding->witnesses.push_back(std::move(*witness));
    }
    if (!std::exchange(finding->listed, true)) finding->status = FindingStatus::Fixed;
  }
  run_.console().line(fmt::format("{}: {}", path.string(),
                                  was_a_finding ? "fixed"
                                  : is_expected ? "agrees, but could not have shown its finding here"
                                                : "agrees") +
                      (counted.skipped > 0 ? "; earlier calls are skipped: " + reasons_for_skips(counted) : ""));
  return std::nullopt;
}

bool TargetRun::has_new_error() const {
  return std::ranges::any_of(findings_->all(), [&](const Finding& f) { return f.fails_run(run_.options().strict); });
}

int TargetRun::count(FindingStatus status) const {
  return static_cast<int>(
      std::ranges::count_if(findings_->all(), [&](const Finding& f) { return f.listed && f.status == status; }));
}

const Setup& TargetRun::in_python() {
  if (setup_.in_python()) return setup_;
  if (!script_worker_) {
    script_setup_ = setup_;
    auto worker = std::make_unique<Worker>(python_, setup_);
    worker->await(script_setup_);
    script_worker_ = std::move(worker);
  }
  return script_setup_;
}

void TargetRun::stop_processes() {
  sandboxes_->stop();
  script_worker_.reset();
}

// The Python API runs the script itself, since only its caller's process has the op.
void TargetRun::write_up_new_findings() {
  const double seconds = run_.options().timeout_seconds;
  for (Finding& finding : findings_->all()) {
    for (Witness& witness : finding.witnesses) {
      Labels& labels = witness.saved.labels;
      if (!finding.is_new() || !labels.script.empty() || run_.options().hub_fd >= 0 ||
          count_op_calls(witness.saved.program) == 0)
        continue;
      if (interrupted()) throw TargetError("interrupted");
      const std::string earlier_script = reproducer(witness.saved, finding.libraries);
      labels.script = script_that_shows(witness.saved, in_python(), seconds);
      save_write_up(new_folder(run_.written_corpus()), finding, witness, earlier_script);
    }
  }
}

TargetSummary& TargetRun::close(OpPool chosen) {
  sandboxes_->stop();
  try {
    write_up_new_findings();
  } catch (const std::runtime_error& error) {
    run_.console().warning(fmt::format("some scripts are saved in full, and have not been run: {}", error.what()));
  }
  stop_processes();
  TargetSummary& summary = run_.summary().targets.emplace_back(
      TargetSummary{setup_.target, setup_.release, std::string(setup_.host()), against_, *tally_, std::move(chosen)});
  summary.instruction_set = setup_.instruction_set;
  summary.timeline = timeline_;
  summary.excuses = excuses_;
  summary.declared_unsupported = setup_.declared_unsupported;
  for (const Finding& finding : findings_->all()) {
    if (finding.listed) summary.findings.push_back(finding);
  }
  return summary;
}

void for_each_target(Run& run, Budget budget, const std::function<void(TargetRun&)>& body) {
  for (const Target* target : std::vector(run.targets())) {
    if (!run.has_target(*target)) continue;
    if (interrupted()) run.could_not(fmt::format("a signal came before {} was run", target->name));
    if (!run.summary().complete || interrupted()) break;
    try {
      TargetRun own(run, *target, budget);
      if (run.has_target(*target)) body(own);
    } catch (const TargetError& error) {
      run.could_not(error.what());
    }
  }
}

}  // namespace stridefuzz
