#include "harness/os/files.h"

#include <fcntl.h>
#include <sys/file.h>

#include <array>
#include <sstream>

namespace stridefuzz {

namespace fs = std::filesystem;

namespace {

bool write_all(const Descriptor& file, std::string_view contents) {
  while (file.is_open() && !contents.empty()) {
    const ssize_t count = write(file.get(), contents.data(), contents.size());
    if (count < 0 && errno != EINTR) return false;
    if (count > 0) contents.remove_prefix(count);
  }
  return file.is_open();
}

}  // namespace

std::string read_file(const fs::path& path, size_t most_bytes) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file.is_open()) throw_errno("cannot read " + path.string());
  std::string contents;
  std::array<char, 16384> block;
  while (contents.size() < most_bytes) {
    const ssize_t count = read(file.get(), block.data(), std::min(block.size(), most_bytes - contents.size()));
    if (count == 0) break;
    if (count < 0 && errno != EINTR) throw_errno("cannot read " + path.string());
    if (count > 0) contents.append(block.data(), count);
  }
  return contents;
}

void write_file_atomically(const fs::path& path, std::string_view contents, Durability durability) {
  if (path.has_parent_path()) fs::create_directories(path.parent_path());
  const fs::path partial = path.parent_path() / ("." + std::to_string(getpid()) + ".partial");
  const Descriptor file(open(partial.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  if (write_all(file, contents) && (durability == Durability::Disposable || fsync(file.get()) == 0) &&
      rename(partial.c_str(), path.c_str()) == 0)
    return;
  const int cause = errno;
  unlink(partial.c_str());
  throw std::system_error(cause, std::generic_category(), "cannot write " + path.string());
}

void append_to_file(const fs::path& path, std::string_view contents) {
  if (path.has_parent_path()) fs::create_directories(path.parent_path());
  const Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
  if (!write_all(file, contents)) throw_errno("cannot write " + path.string());
}

void make_folder_that_git_ignores(const fs::path& folder) {
  if (!fs::create_directories(folder)) return;
  try {
    write_file_atomically(folder / ".gitignore", "# Written by stridefuzz.\n*\n", Durability::Disposable);
  } catch (const std::system_error&) {
    return;  // a run on a full disk can still find bugs
  }
}

Descriptor try_lock_folder(const fs::path& folder, Lock lock) {
  Descriptor opened(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (opened.is_open() && flock(opened.get(), (lock == Lock::Shared ? LOCK_SH : LOCK_EX) | LOCK_NB) == 0) return opened;
  return {};
}

fs::path executable_folder() { return fs::read_symlink("/proc/self/exe").parent_path(); }

std::optional<fs::path> find_program(const std::string& name) {
  const auto is_program = [](const fs::path& path) {
    return fs::is_regular_file(path) && access(path.c_str(), X_OK) == 0;
  };
  if (name.find('/') != std::string::npos) return is_program(name) ? std::optional<fs::path>(name) : std::nullopt;
  const char* path = std::getenv("PATH");
  std::istringstream folders(path != nullptr ? path : "");
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (is_program(fs::path(folder) / name)) return fs::path(folder) / name;
  }
  return std::nullopt;
}

std::string environment_variable(const char* name) { return std::getenv(name) != nullptr ? std::getenv(name) : ""; }

fs::path cache_folder() {
  if (!environment_variable("STRIDEFUZZ_CACHE").empty()) return fs::absolute(environment_variable("STRIDEFUZZ_CACHE"));
  return (environment_variable("XDG_CACHE_HOME").empty() ? fs::path(environment_variable("HOME")) / ".cache"
                                                         : fs::path(environment_variable("XDG_CACHE_HOME"))) /
         "stridefuzz";
}

}  // namespace stridefuzz
