#include "harness/campaign/release_cache.h"

#include <fmt/format.h>

#include <regex>
#include <thread>

#include "harness/os/files.h"
#include "harness/os/interrupt.h"
#include "harness/program/case.h"
#include "harness/worker/libtorch.h"
#include "harness/worker/worker.h"

namespace stridefuzz {
namespace {

namespace fs = std::filesystem;

std::string conda_client() {
  for (const std::string& name : {std::string("micromamba"), std::string("mamba"), std::string("conda"),
                                  environment_variable("MAMBA_EXE"), environment_variable("CONDA_EXE")}) {
    if (const std::optional<fs::path> path = name.empty() ? std::nullopt : find_program(name)) return *path;
  }
  throw TargetError("installing a release needs micromamba, mamba or conda");
}

bool succeeds(const std::vector<std::string>& command) {
  Child child([&](Channel& channel) { execute(command, {}, channel); });
  while (!wait_for(child.channel(), 100)) {
    if (interrupted()) throw TargetError("interrupted");
  }
  return child.wait().succeeded;
}

bool install(const std::string& version, bool is_old, const fs::path& prefix) {
  std::vector<std::string> command{conda_client(), "create",      "--yes",
                                   "--prefix",     prefix,        "--override-channels",
                                   "--channel",    "conda-forge", fmt::format("pytorch={}=cpu*", version)};
  // Old releases need what later versions of these have dropped.
  if (is_old) command.insert(command.end(), {"setuptools<70", "numpy<2", "python<3.12"});
  fs::remove_all(prefix);
  return succeeds(command);
}

}  // namespace

std::vector<std::string> releases_between(const std::string& range) {
  std::smatch parts;
  if (!std::regex_match(range, parts, std::regex(R"( *(2\.(\d\d?)(?:\.\d+)?)(?: *\.\. *(2\.(\d\d?)(?:\.\d+)?))? *)")) ||
      (parts[3].matched && std::stoi(parts[2]) > std::stoi(parts[4])))
    throw InputError(fmt::format("--releases: expected a range such as 2.1..2.14, but found '{}'", range));
  std::vector<std::string> releases{parts[1]};
  for (int minor = std::stoi(parts[2]) + 1; parts[3].matched && minor < std::stoi(parts[4]); ++minor)
    releases.push_back(fmt::format("2.{}", minor));
  if (parts[3].matched && parts[3] != parts[1]) releases.push_back(parts[3]);
  return releases;
}

bool is_release(const std::string& text) { return std::regex_match(text, std::regex(R"(2\.\d\d?(\.\d+)?)")); }

std::string python_of_release(const std::string& release) {
  if ((default_release() + ".").starts_with(release + ".")) return default_python();
  const bool has_patch = std::count(release.begin(), release.end(), '.') == 2;
  const fs::path prefix = cache_folder() / ("torch-" + release + (has_patch ? "" : ".0"));
  // The lock is made before an install begins, so a folder without either mark is not the tool's.
  if (is_taken(prefix) && !fs::exists(prefix / ".complete") && !fs::exists(prefix.string() + ".lock"))
    throw TargetError(fmt::format("{} is in the way: stridefuzz did not make it. Move it", prefix.string()));
  fs::create_directories(prefix.string() + ".lock");
  Descriptor lock;
  while (!(lock = try_lock_folder(prefix.string() + ".lock", Lock::Exclusive)).is_open() && !interrupted())
    std::this_thread::sleep_for(std::chrono::seconds(1));
  if (!fs::exists(prefix / ".complete") || !succeeds({prefix / "bin/python", "-I", "-c", "import torch"})) {
    fmt::print(stderr, "installing PyTorch {} into {} (once)\n", release, prefix.string());
    const bool is_old = std::stoi(release.substr(2)) < 4;
    if (!install(has_patch ? release : release + ".0", is_old, prefix) &&
        (has_patch || !install(release + ".*", is_old, prefix)))
      throw TargetError(fmt::format("conda-forge has no CPU build of PyTorch {} that installs", release));
    write_file_atomically(prefix / ".complete", "");
  }
  return prefix / "bin/python";
}

}  // namespace stridefuzz
