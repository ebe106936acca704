#include "harness/program/case_files.h"

#include <fmt/format.h>

#include <regex>
#include <set>

#include "harness/os/files.h"
#include "harness/program/encoding.h"
#include "harness/program/expectations.h"
#include "harness/program/parser.h"

namespace stridefuzz {

namespace fs = std::filesystem;

Case load_case(const fs::path& path) {
  try {
    const std::string bytes = read_file(path, kMaxCaseBytes + 1);
    Case loaded;
    if (!is_encoded(bytes)) {
      loaded = parse_case(bytes);
    } else if (!decode_program(bytes, loaded.program)) {
      throw InputError(path.string() + ": this fuzzer input is damaged, or comes from a newer stridefuzz");
    }
    check_against_reference(loaded);
    return loaded;
  } catch (const CaseError& error) {
    throw InputError(fmt::format("{}:{}:{}: {}", path.string(), error.place.line, error.place.column, error.what()));
  } catch (const std::system_error& error) {
    throw InputError(error.what());
  }
}

Case load_one_case(const fs::path& path) {
  if (fs::is_directory(path)) throw InputError(path.string() + ": expected one case, but this is a folder");
  return load_case(path);
}

std::vector<fs::path> cases_in(const fs::path& folder, bool recursive) {
  // Notepad adds its own extension. Editors and archivers leave hidden copies, such as ._name.case.
  static const std::regex of_a_case(R"([^.][\s\S]*\.case(\.txt)?)", std::regex::icase);
  std::vector<fs::path> paths;
  if (!fs::is_directory(folder)) return paths;
  std::set<fs::path> entered{fs::canonical(folder)};
  for (fs::recursive_directory_iterator it(folder, fs::directory_options::follow_directory_symlink), end; it != end;
       ++it) {
    if (!it->is_directory()) {
      if (std::regex_match(it->path().filename().string(), of_a_case)) paths.push_back(it->path());
    } else if (!recursive || !entered.insert(fs::canonical(it->path())).second) {
      it.disable_recursion_pending();
    }
  }
  std::sort(paths.begin(), paths.end());
  return paths;
}

}  // namespace stridefuzz
