#include "harness/report/regressions.h"

#include <fmt/format.h>

#include <regex>

#include "harness/os/files.h"
#include "harness/program/case_files.h"
#include "harness/program/lexer.h"
#include "harness/program/printer.h"
#include "harness/program/releases.h"
#include "harness/report/reproducer.h"

namespace stridefuzz {

namespace fs = std::filesystem;

std::vector<fs::path> cases_in_order(const fs::path& folder) {
  std::vector<fs::path> paths = cases_in(folder, false);
  for (const Target* target : all_targets())
    std::ranges::move(cases_in(folder / target->name, false), std::back_inserter(paths));
  std::ranges::stable_sort(paths, {}, [](const fs::path& path) { return path.filename().native().size(); });
  return paths;
}

std::string id_in_name(const fs::path& path) {
  static const std::regex kNumber(R"(\.\d+$)");
  return std::regex_replace(path.stem().string(), kNumber, "");
}

std::string with_labels(const std::string& text, const Labels& given, std::string_view dropped) {
  std::string added;
  std::vector<std::string_view> replaced;
  if (!dropped.empty()) replaced.push_back(dropped);
  for (const auto& [key, member] : kLabelKeys) {
    std::string value = given.*member;
    if (value.empty()) continue;
    std::replace_if(value.begin(), value.end(), [](char c) { return c == '\n' || c == '\r'; }, ' ');
    added += fmt::format("{}: {}\n", key, value);
    replaced.emplace_back(key);
  }
  std::string edited;
  size_t after_labels = 0;
  for (size_t start = 0; start < text.size();) {
    const std::string line = text.substr(start, text.find('\n', start) - start);
    start += line.size() + 1;
    std::string key = line.substr(0, line.find(':'));
    std::erase_if(key, [](char c) { return c == ' ' || c == '\t'; });
    if (std::find(replaced.begin(), replaced.end(), key) == replaced.end()) edited += line + "\n";
    if (std::any_of(std::begin(kLabelKeys), std::end(kLabelKeys),
                    [&](const auto& label) { return label.first == key; }))
      after_labels = edited.size();
  }
  return edited.insert(after_labels, added);
}

fs::path case_name(const std::string& id, int number) {
  return number == 1 ? id + ".case" : fmt::format("{}.{}.case", id, number);
}

fs::path free_place(const fs::path& folder, const std::string& id) {
  for (int number = 1;; ++number) {
    const fs::path path = folder / case_name(id, number);
    if (!is_taken(path) && !is_taken(script_beside(path))) return path;
  }
}

fs::path place_for(const fs::path& folder, const Case& saved) {
  for (const fs::path& path : cases_in_order(folder)) {
    if (id_in_name(path) != saved.labels.finding) continue;
    try {
      if (load_case(path).program == saved.program) return path;
    } catch (const InputError&) {
      continue;  // it holds something else, and stays as it is
    }
  }
  return free_place(folder, saved.labels.finding);
}

fs::path shipped_findings() {
  const fs::path installed = executable_folder() / "../share/stridefuzz/regressions";
  return fs::is_directory(installed) ? installed : fs::path(STRIDEFUZZ_SOURCE_DIR) / "corpus/regressions";
}

std::optional<Witness> as_witness(Case saved, const fs::path& path) {
  try {
    runs_for(saved.labels);
    parse_about(saved.labels.about);
    if (saved.labels.finding.empty()) return std::nullopt;
    const std::string& id = saved.labels.finding;
    if (id.starts_with('.') || id.find('/') != std::string::npos)
      throw InputError("expected a finding's id that can name a file");
    [[maybe_unused]] const Releases valid(saved.labels.releases);
    const Signature signature = parse_signature(saved.labels.signature);
    programs_of(saved);
    if (saved.labels.target.empty()) saved.labels.target = "eager";
    // A stored finding may be of a target whose file this run has not loaded.
    if (const Target* target = find_target(saved.labels.target)) saved.labels.target = target->name;
    return Witness{signature, std::move(saved)};
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", path.string(), error.what()));
  }
}

std::vector<Finding> load_findings(std::span<const fs::path> folders, std::span<const std::string_view> targets,
                                   bool also_by_layer) {
  const auto is_wanted = [&](std::string_view name) { return std::ranges::count(targets, name) > 0; };
  std::vector<Finding> findings;
  for (const fs::path& folder : folders) {
    const bool shipped = fs::weakly_canonical(folder) == fs::weakly_canonical(shipped_findings());
    for (const fs::path& path : cases_in_order(folder)) {
      std::optional<Witness> witness = as_witness(load_case(path), path);
      if (!witness) continue;
      const std::string& own = witness->saved.labels.target;
      const std::string target =
          is_wanted(own) || !also_by_layer || find_target(own) == nullptr ? own : witness->signature.layer;
      if (!is_wanted(target)) continue;
      const std::string id = witness->saved.labels.finding;
      auto finding = std::find_if(findings.begin(), findings.end(), [&](const Finding& f) { return f.id == id; });
      if (finding == findings.end())
        finding = findings.insert(finding, {.id = id, .target = &target_named(target), .shipped = shipped});
      if (finding->target->name != target) continue;
      // A case keeps the name under which it was accepted, even if it has since joined another finding.
      const std::string named = id_in_name(path);
      if (named != id && named.starts_with(finding->target->name + "-") &&
          std::ranges::count(finding->aliases, named) == 0)
        finding->aliases.push_back(named);
      const auto is_same = [&](const Witness& other) { return other.saved.program == witness->saved.program; };
      if (std::ranges::any_of(finding->witnesses, is_same)) continue;
      const bool is_first = path.stem() == id && (finding->witnesses.empty() || finding->shipped == shipped);
      finding->witnesses.insert(is_first ? finding->witnesses.begin() : finding->witnesses.end(), std::move(*witness));
    }
  }
  // A target's own findings come first, so that a case keeps its own id.
  std::ranges::stable_partition(
      findings, [](const Finding& each) { return each.head().saved.labels.target == each.target->name; });
  return findings;
}

fs::path save_witness(const fs::path& folder, const Finding& finding, const Witness& witness) {
  const fs::path path = place_for(folder, witness.saved);
  if (fs::exists(path)) return path;
  // The script goes first: a case on disk then always has one.
  write_file_atomically(script_beside(path), reproducer(witness.saved, finding.libraries));
  write_file_atomically(path, print_case(witness.saved));
  return path;
}

void save_write_up(const fs::path& folder, const Finding& finding, const Witness& witness,
                   const std::string& earlier_script) {
  const Labels& labels = witness.saved.labels;
  const fs::path path = place_for(folder, witness.saved);
  if (!fs::exists(path)) return;
  const fs::path script = script_beside(path);
  if (!is_taken(script) || (is_plain_file(script) && read_file(script) == earlier_script))
    write_file_atomically(script, reproducer(witness.saved, finding.libraries));
  write_file_atomically(fs::canonical(path),
                        with_labels(normalize_text(read_file(path)), {.script = labels.script, .about = labels.about}));
}

}  // namespace stridefuzz
