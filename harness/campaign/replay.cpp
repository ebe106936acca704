#include "harness/campaign/replay.h"

#include <fmt/format.h>

#include <set>

#include "harness/campaign/trial.h"
#include "harness/cases/case_files.h"
#include "harness/cases/expectations.h"
#include "harness/cases/printer.h"
#include "harness/save/regressions.h"
#include "harness/system/interrupt.h"

namespace stridefuzz {
namespace {

namespace fs = std::filesystem;

struct Loaded {
  fs::path path;
  Case parsed;
};

std::vector<fs::path> regressions_of(const Run& run) {
  std::vector<fs::path> folders = run.known_folders();
  folders.insert(folders.end(), {accepted_folder(run.options().corpus), new_folder(run.options().corpus)});
  std::vector<fs::path> paths;
  std::set<fs::path> seen;
  for (const fs::path& folder : folders) {
    for (const fs::path& path : cases_in(folder, false)) {
      if (seen.insert(fs::weakly_canonical(path)).second) paths.push_back(path);
    }
  }
  return paths;
}

// Reports every bad file, not only the first.
std::vector<Loaded> load_all(const std::vector<fs::path>& paths) {
  std::vector<Loaded> cases;
  std::string complaints;
  for (const fs::path& given : paths) {
    const std::vector<fs::path> files = fs::is_directory(given) ? cases_in(given, true) : std::vector{given};
    if (files.empty()) complaints += fmt::format("\n{}: expected *.case files in this folder", given.string());
    for (const fs::path& path : files) {
      try {
        cases.push_back({path, load_case(path)});
        as_witness(cases.back().parsed, path);
      } catch (const InputError& error) {
        complaints += std::string("\n") + error.what();
      }
    }
  }
  if (!complaints.empty()) throw InputError(complaints.substr(1));
  return cases;
}

// Without --target, a case runs on the target that it names.
bool runs_on(const Run& run, const Loaded& loaded, const Target& target) {
  const std::string& own = loaded.parsed.labels.target;
  if (run.options().targets.empty() && !own.empty()) return &target_named(own) == &target;
  const std::vector<const Target*> targets = run.targets();
  return std::find(targets.begin(), targets.end(), &target) != targets.end();
}

template <typename OnDivergence>
void run_cases(Run& run, const std::vector<Loaded>& cases, bool always_minimize, OnDivergence on_divergence) {
  for (const Target& target : all_targets()) {
    std::optional<Trial> trial;
    for (const Loaded& loaded : cases) {
      if (!runs_on(run, loaded, target) || interrupted()) continue;
      if (!trial) trial.emplace(run, target, Budget{});
      if (const auto result = trial->replay(loaded.parsed, loaded.path, always_minimize)) on_divergence(*result);
    }
    if (trial) trial->close();
  }
}

}  // namespace

ExitCode replay(const RunOptions& options, const std::vector<fs::path>& paths) {
  Run run("replay", options);
  run_cases(run, load_all(paths.empty() ? regressions_of(run) : paths), false, [](const Triage::Result&) {});
  return run.finish();
}

ExitCode minimize_case(const RunOptions& options, const fs::path& path) {
  Run run("minimize", options);
  run.console().leave_stdout_alone();
  if (fs::is_directory(path)) throw InputError(path.string() + ": expected one case, but this is a folder");
  bool diverged = false;
  run_cases(run, load_all({path}), true, [&](const Triage::Result& result) {
    if (result.minimized.calls.empty() || std::exchange(diverged, true)) return;
    Case printed = case_with_expectations(result.minimized);
    printed.labels.target = result.finding->target->name;
    fmt::print("{}", print_case(printed));
    std::fflush(stdout);
  });
  const ExitCode code = run.finish();
  return diverged ? kNewError : code;
}

}  // namespace stridefuzz
