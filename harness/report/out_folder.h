// The folder of --out. It keeps a record of the files that stridefuzz wrote there, and replaces or deletes only those,
// and only while nobody has edited them.
#pragma once

#include <array>
#include <filesystem>
#include <map>
#include <set>
#include <span>

namespace stridefuzz {

inline constexpr std::string_view kSummaryName = "summary.json";
inline constexpr std::string_view kEarlierSummaryName = "earlier-summary.json";
inline constexpr std::array<std::string_view, 3> kReportNames{"junit.xml", "summary.md", "index.html"};

class OutFolder {
 public:
  // Touches nothing. Throws an InputError if the folder cannot be written.
  explicit OutFolder(std::filesystem::path path);

  const std::filesystem::path& path() const { return path_; }

  // Throws an InputError that names a file of the user's which has one of these names.
  void check(std::span<const std::string_view> names) const;
  // Likewise for all that a run may replace or delete: summaries, the files of findings, and earlier reports.
  void check_for_a_run() const;

  // Before a run starts: if that is killed, nothing here may pass for its result.
  void set_results_aside();

  // Throws a std::runtime_error if it cannot, or if a file of the user's is in the way.
  void write(const std::filesystem::path& name, std::string_view contents);

 private:
  bool is_own(const std::filesystem::path& name) const;
  bool is_in_the_way(const std::filesystem::path& name) const;
  std::string complaint(const std::filesystem::path& name) const;
  void record(const std::filesystem::path& name, std::string_view contents);
  void take_over_unrecorded_run();

  std::filesystem::path path_;
  std::map<std::filesystem::path, std::set<std::string>> checksums_;  // of what was written, by name
  std::set<std::filesystem::path> unrecorded_;                        // the files of a run that came with no record
};

}  // namespace stridefuzz
