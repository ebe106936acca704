// A run folder as it is stored, and the union of several.
#pragma once

#include <filesystem>
#include <nlohmann/json.hpp>
#include <span>

#include "harness/report/out_folder.h"

namespace stridefuzz {

using Document = nlohmann::ordered_json;

// Their contents, by their paths within a run folder.
using Files = std::map<std::filesystem::path, std::string>;

struct RunFolder {
  std::filesystem::path path;
  Document summary;
};

// Throws an InputError that says what is missing or damaged. With `may_be_earlier`, a summary that was set aside will
// do.
RunFolder load_run_folder(const std::filesystem::path& path, bool may_be_earlier = false);

// Each sound run once, in an order that does not depend on the given one. `troubles` gets a line for each folder that
// is damaged, each run that did not finish and each shard that is missing.
std::vector<RunFolder> load_run_folders(std::span<const std::filesystem::path> paths,
                                        std::vector<std::string>& troubles);

// One summary with the counts and findings of all. A finding's files are then given by their full paths.
Document unite(std::span<const RunFolder> runs);

// The entries of a finding that name its files.
std::vector<Document*> files_of(Document& finding);

// Reads the files that a united summary names, and gives them their paths in a new run folder.
Files gather_files(Document& summary);

void write_run_folder(Document summary, const Files& files, OutFolder& folder);

bool fails_run(const Document& finding, bool strict);

// Marks each finding as `new` or `still` since that run, and lists those of its findings that are `fixed`.
void compare_with_baseline(Document& summary, const Document& baseline);

}  // namespace stridefuzz
