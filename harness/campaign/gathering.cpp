#include "harness/campaign/gathering.h"

#include <fmt/format.h>

#include <set>

#include "harness/campaign/evolving.h"
#include "harness/os/files.h"
#include "harness/program/case_files.h"
#include "harness/program/encoding.h"
#include "harness/report/conformance.h"
#include "harness/report/regressions.h"

namespace stridefuzz {

namespace fs = std::filesystem;

namespace {

bool is_corpus(const fs::path& folder) {
  return !fs::exists(folder / kSummaryName) &&
         (fs::is_directory(folder / "evolving") || fs::is_directory(accepted_folder(folder)) ||
          fs::is_directory(folder / "seeds"));
}

// A case that is there under its name already, with other contents, gets the next free number.
void copy_cases(const fs::path& from, const fs::path& root, std::vector<std::string>& troubles) {
  for (const fs::path& path : cases_in_order(from)) {
    const fs::path to = root / path.lexically_relative(from).parent_path();
    try {
      const Case saved = load_case(path);
      const std::string text = read_file(path);
      const bool is_witness = as_witness(saved, path) && id_in_name(path) == saved.labels.finding;
      fs::path destination = is_witness ? place_for(to, saved) : to / path.filename();
      const auto is_anothers = [&] {
        return fs::exists(destination) ? read_file(destination) != text : is_taken(script_beside(destination));
      };
      for (int number = 2; !is_witness && is_anothers(); ++number) destination = to / case_name(path.stem(), number);
      if (fs::exists(destination)) continue;
      if (fs::exists(script_beside(path)))
        write_file_atomically(script_beside(destination), read_file(script_beside(path)));
      write_file_atomically(destination, text);
    } catch (const InputError& error) {
      troubles.emplace_back(error.what());
    }
  }
}

void merge_corpus(const fs::path& from, const fs::path& to, std::vector<std::string>& troubles) {
  if (!fs::is_directory(from) || (fs::exists(to) && fs::equivalent(from, to))) return;
  copy_cases(from / "seeds", to / "seeds", troubles);
  copy_cases(accepted_folder(from), accepted_folder(to), troubles);
  copy_cases(new_folder(from), new_folder(to), troubles);
  if (!fs::is_directory(from / "evolving")) return;
  // libFuzzer names an input by its contents. Those that a killed campaign left half written do not decode. Nor does
  // one with an op of --load, but a campaign has read what lies among the inputs.
  Program program;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(from / "evolving")) {
    const fs::path destination = Evolving::inputs_of(to) / entry.path().filename();
    if (!entry.is_regular_file() || fs::exists(destination)) continue;
    const std::string bytes = read_file(entry.path());
    if (entry.path().parent_path() == Evolving::inputs_of(from) ? is_encoded(bytes) : decode_program(bytes, program))
      write_file_atomically(destination, bytes, Durability::Disposable);
  }
}

Document united_with(std::span<const RunFolder> runs, const std::vector<std::string>& troubles) {
  Document united = unite(runs);
  for (const std::string& trouble : troubles) {
    Console().warning(trouble);
    united["troubles"].push_back(trouble);
  }
  return united;
}

}  // namespace

ExitCode merge(std::span<const fs::path> folders, const fs::path& out) {
  OutFolder merged(out);
  merged.check_for_a_run();
  if (fs::exists(out / "corpus") && !fs::is_directory(out / "corpus"))
    throw InputError(fmt::format("{} is in the way: expected a folder", (out / "corpus").string()));
  std::vector<fs::path> run_folders;
  std::set<fs::path> corpora;
  for (const fs::path& folder : folders) {
    if (!is_corpus(folder)) run_folders.push_back(folder);
    corpora.insert(is_corpus(folder) ? folder : folder / "corpus");
  }
  std::vector<std::string> troubles;
  const std::vector<RunFolder> runs = load_run_folders(run_folders, troubles);
  if (std::ranges::none_of(folders, [](const fs::path& folder) { return fs::exists(folder); }))
    throw InputError(troubles.front());
  // Even a shard that has no summary may have saved findings.
  for (const fs::path& corpus : corpora) merge_corpus(corpus, out / "corpus", troubles);
  Document united = united_with(runs, troubles);
  if (!runs.empty() && united["troubles"].empty()) united["troubles"] = undone_work(united, {}, {});
  // All is read before anything is set aside, since the folder may be one of the sources.
  const Files files = gather_files(united);
  merged.set_results_aside();
  write_run_folder(united, files, merged);
  fmt::print("runs: {}; inputs: {}; findings: {}\nsummary: {}\n", runs.size(),
             count_files(Evolving::inputs_of(out / "corpus")), status_counts(united), (out / kSummaryName).string());
  // Bare corpora have nothing to pass or fail.
  if (!run_folders.empty() || !troubles.empty()) Console().line(verdict_text(united, out, out / "corpus"));
  return exit_code_of(united);
}

void write_report(const Document& united, OutFolder& out) {
  const auto [junit, markdown, page] = kReportNames;
  out.write(junit, junit_report(united));
  out.write(markdown, markdown_report(united));
  out.write(page, html_report(united));
  fmt::print("report: {}\n", (out.path() / page).string());
}

ExitCode report(std::span<const fs::path> folders, const fs::path& out) {
  OutFolder reported(out);
  reported.check(kReportNames);
  std::vector<std::string> troubles;
  const std::vector<RunFolder> runs = load_run_folders(folders, troubles);
  if (runs.empty()) throw InputError(troubles.front());
  write_report(united_with(runs, troubles), reported);
  return troubles.empty() ? kNothingNew : kCouldNotRun;
}

}  // namespace stridefuzz
