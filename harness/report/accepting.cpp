#include "harness/report/accepting.h"

#include <fmt/format.h>

#include <sstream>

#include "harness/os/files.h"
#include "harness/program/case_files.h"
#include "harness/program/lexer.h"
#include "harness/program/releases.h"
#include "harness/program/spelling.h"
#include "harness/report/regressions.h"

namespace stridefuzz {

namespace fs = std::filesystem;

namespace {

struct Relabelled {
  fs::path path;
  Case saved;
  std::string text;
};

// The id of the accepted finding that has a case of this name.
std::string accepted_id(const fs::path& corpus, const std::string& into, const std::string& id) {
  for (const fs::path& folder : {accepted_folder(corpus), shipped_findings()}) {
    for (const fs::path& path : cases_in_order(folder)) {
      if (path.stem() == into && into != id) return load_case(path).labels.finding;
    }
  }
  throw InputError(fmt::format("--into {}: expected the id of another finding that has been accepted", into));
}

// The finding's cases as they are to be, the accepted ones first. Nothing is written yet.
std::vector<Relabelled> relabel(const fs::path& corpus, const std::string& id, const Acceptance& acceptance) {
  std::vector<Relabelled> cases;
  std::vector<std::string> ids;
  for (const fs::path& folder : {accepted_folder(corpus), new_folder(corpus)}) {
    for (const fs::path& path : cases_in_order(folder)) {
      Case saved = load_case(path);
      Labels& labels = saved.labels;
      ids.push_back(labels.finding);
      if (labels.finding != id && id_in_name(path) != id) continue;
      Labels given{.finding = acceptance.into,
                   .releases = acceptance.releases,
                   .reason = acceptance.reason,
                   .upstream = acceptance.upstream};
      if (given.releases.empty() && labels.releases.empty())
        given.releases = from_release(labels.seen.empty() ? acceptance.current_release() : labels.seen);
      if (!acceptance.into.empty()) labels.finding = acceptance.into;
      // Whoever accepts a case vouches for it, wherever it came from.
      cases.push_back({path, saved, with_labels(normalize_text(read_file(path)), given, "origin")});
    }
  }
  if (!cases.empty()) return cases;
  const std::vector<std::string_view> known(ids.begin(), ids.end());
  throw InputError(fmt::format("no finding '{}' in {}{}", id, accepted_folder(corpus).string(), suggestion(id, known)));
}

// The accepted case keeps its own range of releases, which may have been chosen with care.
bool adds_nothing(const Relabelled& copy, const fs::path& accepted) {
  const std::string kept = "\n" + normalize_text(read_file(accepted)) + "\n";
  std::istringstream lines(copy.text);
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with("releases: ") && kept.find("\n" + line + "\n") == std::string::npos) return false;
  }
  const fs::path script = script_beside(copy.path);
  return !fs::exists(script) || !is_taken(script_beside(accepted)) ||
         read_file(script) == read_file(script_beside(accepted));
}

fs::path move_to(fs::path folder, const Relabelled& moved) {
  if (const std::string& target = moved.saved.labels.target; !target.empty() && fs::is_directory(folder / target))
    folder /= target;
  fs::path destination = place_for(folder, moved.saved);
  if (fs::exists(destination) && !adds_nothing(moved, destination))
    destination = free_place(folder, moved.saved.labels.finding);
  if (!fs::exists(destination)) write_file_atomically(destination, moved.text);
  if (fs::exists(script_beside(moved.path))) fs::rename(script_beside(moved.path), script_beside(destination));
  fs::remove(moved.path);
  return destination;
}

}  // namespace

std::vector<fs::path> accept_finding(const fs::path& corpus, const std::string& id, const Acceptance& given) {
  Acceptance acceptance = given;
  [[maybe_unused]] const Releases valid(acceptance.releases);
  if (!acceptance.into.empty()) acceptance.into = accepted_id(corpus, acceptance.into, id);
  std::vector<fs::path> accepted;
  for (const Relabelled& each : relabel(corpus, id, acceptance)) {
    const bool moves = each.path.parent_path() == new_folder(corpus) || !acceptance.into.empty();
    if (!moves) write_file_atomically(fs::canonical(each.path), each.text);
    const fs::path path = moves ? move_to(accepted_folder(corpus), each) : each.path;
    if (std::ranges::count(accepted, path) == 0) accepted.push_back(path);
  }
  return accepted;
}

}  // namespace stridefuzz
