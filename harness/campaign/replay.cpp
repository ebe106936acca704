#include "harness/campaign/replay.h"

#include <fmt/format.h>

#include <map>
#include <set>
#include <utility>

#include "harness/campaign/target_run.h"
#include "harness/os/interrupt.h"
#include "harness/program/case_files.h"
#include "harness/program/expectations.h"
#include "harness/program/printer.h"
#include "harness/program/spelling.h"
#include "harness/report/regressions.h"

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
    for (const fs::path& path : cases_in_order(folder)) {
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

// A new finding counts whatever its target, since it has to keep failing.
std::vector<Loaded> regressions_for_targets(const Run& run, const std::vector<fs::path>& further,
                                            std::span<const std::string> ops) {
  std::vector<Loaded> cases = load_all(regressions_of(run));
  for (Loaded& more : load_all(further)) {
    const Labels& labels = more.parsed.labels;
    const auto is_same = [&](const Loaded& other) {
      return other.parsed.labels.finding == labels.finding && other.parsed.labels.target == labels.target &&
             other.parsed.program == more.parsed.program;
    };
    if (std::none_of(cases.begin(), cases.end(), is_same)) cases.push_back(std::move(more));
  }
  const std::vector<const Target*>& targets = run.targets();
  std::erase_if(cases, [&](const Loaded& loaded) {
    const std::string& own = loaded.parsed.labels.target;
    const bool is_new = run.options().targets.empty() && loaded.path.parent_path() == new_folder(run.options().corpus);
    return !is_new &&
           std::find(targets.begin(), targets.end(), find_target(own.empty() ? "eager" : own)) == targets.end();
  });
  std::set<const Op*> chosen;
  for (const std::string& name : ops) {
    for (const Op* op : ops_named(name)) chosen.insert(op);
  }
  std::erase_if(cases, [&](const Loaded& loaded) {
    return !ops.empty() && std::ranges::none_of(loaded.parsed.program.calls, [&](const Call& call) {
      return !call.op->is_declaration() && chosen.contains(call.op);
    });
  });
  return cases;
}

template <typename OnDivergence>
void run_cases(Run& run, const std::vector<Loaded>& cases, bool on_own_targets, bool always_minimize,
               OnDivergence on_divergence) {
  std::map<std::pair<std::string, std::optional<Python>>, std::vector<const Loaded*>> by_target;  // and by Python
  for (const Loaded& loaded : cases) {
    const Labels& labels = loaded.parsed.labels;
    const auto own = [&] { return std::vector{&target_named(labels.target.empty() ? "eager" : labels.target)}; };
    for (const Target* target : on_own_targets ? own() : run.targets_for(labels))
      by_target[{target->name, run.python_for(labels, *target)}].push_back(&loaded);
  }
  for (const auto& [where, own_cases] : by_target) {
    if (interrupted()) break;
    try {
      TargetRun target(run, target_named(where.first), Budget{}, where.second);
      for (const Loaded* loaded : own_cases) {
        if (interrupted()) break;
        const auto result = target.replay(loaded->parsed, loaded->path, always_minimize);
        if (result) on_divergence(*loaded, *result);
      }
      target.close();
    } catch (const TargetError& error) {
      run.could_not(error.what());
    }
  }
}

}  // namespace

ExitCode replay_regressions(const RunOptions& options, const std::vector<fs::path>& further,
                            std::span<const std::string> ops) {
  Run run("replay", options);
  run_cases(run, regressions_for_targets(run, further, ops), true, false, [](const auto&...) {});
  return run.finish();
}

ExitCode replay(const RunOptions& options, const std::vector<fs::path>& paths) {
  if (paths.empty()) return replay_regressions(options, {}, {});
  Run run("replay", options);
  run_cases(run, load_all(paths), false, false, [](const auto&...) {});
  return run.finish();
}

ExitCode minimize_case(const RunOptions& options, const fs::path& path) {
  Run run("minimize", options);
  run.console().leave_stdout_alone();
  load_one_case(path);
  std::optional<Run::Answer> answer;
  run_cases(run, load_all({path}), false, true, [&](const Loaded& given, const TargetRun::Judgement& result) {
    if (answer) return;
    const Finding& finding = *result.finding;
    answer = {kNewError, fmt::format("verdict: DIVERGES, as {} ({}).", finding.id, name_of(finding.status))};
    // A batch is as small as it gets already.
    Case printed = result.reduced ? case_with_expectations(result.reduced->hit.program) : given.parsed;
    printed.labels.target = finding.target->name;
    printed.labels.host = finding.head().saved.labels.host;
    printed.labels.device = finding.head().saved.labels.device;
    printed.labels.rate = finding.head().saved.labels.rate;
    printed.labels.origin = run.python(given.parsed.labels).code == Code::Users ? "" : kFromReport;
    if (result.reduced && !finding.target->layers.empty()) printed.labels.layer = result.reduced->layer;
    fmt::print("{}", print_case(printed));
    std::fflush(stdout);
  });
  return run.finish(answer);
}

}  // namespace stridefuzz
