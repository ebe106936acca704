#include "harness/campaign/bisect.h"

#include <fmt/format.h>

#include "harness/campaign/release_cache.h"
#include "harness/campaign/target_run.h"
#include "harness/os/interrupt.h"
#include "harness/program/case_files.h"
#include "harness/program/releases.h"
#include "harness/report/regressions.h"

namespace stridefuzz {
namespace {

constexpr std::string_view kHas = "has it";
constexpr std::string_view kLacks = "does not have it";
constexpr std::string_view kOther = "fails in another way";
constexpr std::string_view kUnknown = "cannot tell";
constexpr std::string_view kNotRun = "not run";

struct Probe {
  std::string release;
  std::string python;  // empty until it is installed
  std::string_view state = kNotRun;
  std::string detail;

  bool is_decided() const { return state == kHas || state == kLacks || state == kOther; }
};

class Bisection {
 public:
  Bisection(Run& run, const Case& sought, const Target& target, std::optional<Kind> kind)
      : run_(run), sought_(sought), target_(target), kind_(kind) {}

  void probe(Probe& probe) {
    if (interrupted()) return;
    try {
      const Python python{probe.python.empty() ? python_of_release(probe.release) : probe.python,
                          run_.python(sought_.labels).code};
      TargetRun own(run_, target_, Budget{}, python);
      probe.release = own.setup().release;
      decide(probe, own);
      own.close();
    } catch (const TargetError& error) {
      probe.state = kUnknown;
      probe.detail = error.what();
    }
  }

  // Tries the oldest and the newest release, then bisects each range whose ends differ. Until some release shows the
  // bug, it bisects every range.
  void search(std::vector<Probe>& probes) {
    probe(probes.back());
    if (probes.size() > 1) probe(probes.front());
    while (!interrupted()) {
      const bool any_has = std::any_of(probes.begin(), probes.end(), [](const Probe& p) { return p.state == kHas; });
      std::vector<size_t> widest;
      std::vector<size_t> stretch;
      const Probe* before = nullptr;
      for (size_t i = 0; i <= probes.size(); ++i) {
        const Probe* next = i < probes.size() ? &probes[i] : nullptr;
        if (next != nullptr && next->state == kNotRun) stretch.push_back(i);
        if (next != nullptr && !next->is_decided()) continue;
        const bool is_open =
            !any_has || before == nullptr || next == nullptr || (before->state == kHas) != (next->state == kHas);
        if (is_open && stretch.size() > widest.size()) widest = stretch;
        stretch.clear();
        before = next;
      }
      if (widest.empty()) return;
      probe(probes[widest[widest.size() / 2]]);
    }
  }

 private:
  void decide(Probe& probe, TargetRun& own) {
    Tally counted{};
    const Verdict shown = own.check(sought_, counted);
    const std::optional<Divergence> verdict = shown.worst(target_.contract);
    own.count(counted);
    if (!verdict) {
      probe.detail = why_not_judged({&shown, 1}, counted);
      probe.state = probe.detail.empty() ? kLacks : kUnknown;
      return;
    }
    probe.detail = fmt::format("[{}] {}", name_of(verdict->kind), verdict->detail);
    if (std::ranges::all_of(hits_of(sought_.program, shown, target_, Budget{}),
                            [&](Hit each) { return own.triage().is_eagers(each); })) {
      probe.state = kOther;
      probe.detail = "eager diverges too";
      return;
    }
    // A case that names no finding stands for the first divergence that is met.
    if (!kind_) kind_ = verdict->kind;
    const std::string& observed = sought_.labels.observed.empty() ? first_refusal_ : sought_.labels.observed;
    if (observed.empty()) first_refusal_ = verdict->detail;
    const bool same_error = verdict->kind != Kind::Refuses || class_in(observed) == class_in(verdict->detail);
    probe.state = cause_of(*kind_) == cause_of(verdict->kind) && same_error ? kHas : kOther;
  }

  // "ZeroDivisionError" in "the program is refused: ZeroDivisionError: …". Messages change between releases.
  static std::string class_in(const std::string& detail) {
    const size_t end = detail.find("Error: ");
    return end == std::string::npos || detail.rfind(' ', end) == std::string::npos
               ? ""
               : detail.substr(detail.rfind(' ', end), end - detail.rfind(' ', end));
  }

  Run& run_;
  const Case& sought_;
  const Target& target_;
  std::optional<Kind> kind_;
  std::string first_refusal_;
};

std::string changes_text(const std::vector<Probe>& probes) {
  std::string text;
  const Probe* before = nullptr;
  for (const Probe& probe : probes) {
    if (!probe.is_decided()) continue;
    if (before != nullptr && (before->state == kHas) != (probe.state == kHas))
      text += fmt::format("it {} between {} and {}\n", probe.state == kHas ? "came" : "went", before->release,
                          probe.release);
    before = &probe;
  }
  if (before != nullptr && text.empty())
    return before->state == kHas ? "every release that was judged has it" : "no release that was judged has it";
  return text.substr(0, text.size() - (text.empty() ? 0 : 1));
}

}  // namespace

ExitCode bisect(const RunOptions& options, const std::filesystem::path& path, const BisectOptions& bisecting) {
  Run run("bisect", options);
  if (bisecting.pythons.empty() == bisecting.releases.empty())
    throw InputError("bisect: expected either --python, once for each release, or --releases");
  const Case sought = load_one_case(path);
  const std::vector<const Target*> targets = run.targets_for(sought.labels);
  if (targets.size() > 1) throw InputError("bisect: expected one target");
  const std::optional<Witness> witness = as_witness(sought, path);
  Bisection bisection(run, sought, *targets.front(), witness ? std::optional(witness->signature.kind) : std::nullopt);

  std::vector<Probe> probes;
  probes.reserve(bisecting.pythons.size());
  for (const std::string& python : bisecting.pythons) probes.push_back({python, find_python(python)});
  for (Probe& probe : probes) bisection.probe(probe);
  std::stable_sort(probes.begin(), probes.end(),
                   [](const Probe& a, const Probe& b) { return is_earlier(a.release, b.release); });
  if (probes.empty()) {
    for (const std::string& release : releases_between(bisecting.releases)) probes.push_back({release});
    bisection.search(probes);
  }
  for (const Probe& probe : probes) {
    run.console().line(
        fmt::format("{:<16} {}{}", probe.release, probe.state, probe.detail.empty() ? "" : ": " + probe.detail));
    run.summary().releases.emplace_back(probe.release, probe.state);
  }
  const auto judged = std::ranges::count_if(probes, &Probe::is_decided);
  judged > 0 ? run.console().line(changes_text(probes)) : run.could_not("no release could be judged");
  return run.finish({{kNothingNew, fmt::format("verdict: {} of {} releases were judged.", judged, probes.size())}},
                    /*brief=*/true);
}

}  // namespace stridefuzz
