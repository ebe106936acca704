#include "harness/report/out_folder.h"

#include <fmt/format.h>

#include <regex>
#include <sstream>

#include "harness/os/files.h"
#include "harness/program/case.h"
#include "harness/program/encoding.h"
#include "harness/report/run_folder.h"

namespace stridefuzz {

namespace fs = std::filesystem;

namespace {

constexpr std::string_view kRecordName = ".stridefuzz-written";

// What its summaries name, with its reports. Nothing if they are not stridefuzz's.
std::set<fs::path> files_of_runs_in(const fs::path& folder) {
  std::set<fs::path> names;
  for (const std::string_view summary : {kSummaryName, kEarlierSummaryName}) {
    try {
      Document document = Document::parse(read_file(folder / summary));
      if (!document.contains("format") || !document.contains("targets")) continue;
      for (Document& finding : document.at("findings")) {
        for (const Document* file : files_of(finding))
          names.insert("findings" / fs::path(file->get<std::string>()).filename());
      }
      names.insert(summary);
    } catch (const std::exception&) {
      continue;
    }
  }
  for (const std::string_view report : kReportNames) {
    if (names.empty() || !fs::is_regular_file(folder / report)) continue;
    const std::regex title("Stride and view conformance|<testsuites name=\"stridefuzz\"");
    if (std::regex_search(read_file(folder / report, /*most_bytes=*/1000), title)) names.insert(report);
  }
  std::erase_if(names, [&](const fs::path& name) { return !is_plain_file(folder / name); });
  return names;
}

}  // namespace

OutFolder::OutFolder(fs::path path) : path_(std::move(path)) {
  if (fs::exists(path_) && !fs::is_directory(path_))
    throw InputError(fmt::format("--out {}: expected a folder, but this is a file", path_.string()));
  // Better to learn it now than after a night's run.
  fs::path existing = fs::absolute(path_);
  while (!fs::exists(existing)) existing = existing.parent_path();
  if (!fs::is_directory(existing) || access(existing.c_str(), W_OK) != 0)
    throw InputError(fmt::format("--out {}: cannot write in {}", path_.string(), existing.string()));
  if (!fs::exists(path_ / kRecordName)) {
    unrecorded_ = files_of_runs_in(path_);
    return;
  }
  std::istringstream lines(read_file(path_ / kRecordName));
  for (std::string checksum, name; lines >> checksum && std::getline(lines.ignore(), name);)
    checksums_[name].insert(checksum);
}

bool OutFolder::is_own(const fs::path& name) const {
  if (unrecorded_.contains(name)) return true;
  if (!is_plain_file(path_ / name)) return false;
  const std::string checksum = checksum_of(read_file(path_ / name));
  const auto is_recorded_as = [&](const fs::path& other) {
    return checksums_.contains(other) && checksums_.at(other).contains(checksum);
  };
  return is_recorded_as(name) || (name == kEarlierSummaryName && is_recorded_as(kSummaryName));
}

bool OutFolder::is_in_the_way(const fs::path& name) const { return is_taken(path_ / name) && !is_own(name); }

std::string OutFolder::complaint(const fs::path& name) const {
  return fmt::format("{} is in the way: {}. Move it, or name another --out", (path_ / name).string(),
                     checksums_.contains(name) ? "it has been edited" : "stridefuzz did not write it");
}

void OutFolder::check(std::span<const std::string_view> names) const {
  for (const std::string_view name : names) {
    if (is_in_the_way(name)) throw InputError(complaint(name));
  }
}

void OutFolder::check_for_a_run() const {
  check(std::array{kSummaryName, kEarlierSummaryName});
  for (const auto& [name, checksums] : checksums_) check(std::array<std::string_view, 1>{name.native()});
  if (!is_taken(path_ / "findings")) return;
  if (!fs::is_directory(path_ / "findings")) throw InputError(complaint("findings"));
  // Nobody knows yet which findings the run will have.
  const std::regex of_a_finding(R"(.+-[0-9a-f]{6}([-.].+)?\.(case|py|md))");
  for (const fs::directory_entry& entry : fs::directory_iterator(path_ / "findings")) {
    const fs::path name = "findings" / entry.path().filename();
    if (!checksums_.contains(name) && std::regex_match(name.string(), of_a_finding) && is_in_the_way(name))
      throw InputError(complaint(name));
  }
}

// Before the file itself is written, so that a run which is killed leaves no file that looks edited.
void OutFolder::record(const fs::path& name, std::string_view contents) {
  const std::string checksum = checksum_of(contents);
  if (checksums_[name].insert(checksum).second)
    append_to_file(path_ / kRecordName, fmt::format("{} {}\n", checksum, name.string()));
}

// Nothing tells whether its files have been edited, so they are all copied to a run folder of their own first.
void OutFolder::take_over_unrecorded_run() {
  if (unrecorded_.empty()) return;
  fs::path copy = path_ / "earlier";
  for (int number = 2; is_taken(copy); ++number) copy = path_ / fmt::format("earlier-{}", number);
  for (const fs::path& name : unrecorded_) write_file_atomically(copy / name, read_file(path_ / name));
  for (const fs::path& name : std::exchange(unrecorded_, {})) record(name, read_file(path_ / name));
}

void OutFolder::set_results_aside() {
  take_over_unrecorded_run();
  if (is_own(kSummaryName) && !is_in_the_way(kEarlierSummaryName))
    fs::rename(path_ / kSummaryName, path_ / kEarlierSummaryName);
  for (const std::string_view report : kReportNames) {
    if (is_own(report)) fs::remove(path_ / report);
  }
  // Forgets deleted files, so that a user's new file of the same name is not taken for ours.
  if (std::erase_if(checksums_, [&](const auto& entry) { return !is_taken(path_ / entry.first); }) == 0) return;
  if (is_plain_file(path_ / kEarlierSummaryName))
    checksums_[kEarlierSummaryName] = {checksum_of(read_file(path_ / kEarlierSummaryName))};
  std::string lines;
  for (const auto& [name, checksums] : checksums_) {
    for (const std::string& checksum : checksums) lines += fmt::format("{} {}\n", checksum, name.string());
  }
  write_file_atomically(path_ / kRecordName, lines, Durability::Disposable);
}

void OutFolder::write(const fs::path& name, std::string_view contents) {
  take_over_unrecorded_run();
  if (is_in_the_way(name)) throw std::runtime_error(complaint(name));
  record(name, contents);
  write_file_atomically(path_ / name, contents, name == kSummaryName ? Durability::Durable : Durability::Disposable);
}

}  // namespace stridefuzz
