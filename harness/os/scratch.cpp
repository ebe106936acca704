#include "harness/os/scratch.h"

#include <cstdlib>

#include "harness/os/files.h"

namespace stridefuzz {

namespace fs = std::filesystem;

namespace {

constexpr std::string_view kPrefix = "stridefuzz-scratch-";
// Written once the folder is locked, so that a folder which is just being made is not taken for an abandoned one.
constexpr std::string_view kMarker = ".locked";

void remove_abandoned(const fs::path& parent) {
  std::error_code not_ours;
  for (fs::directory_iterator it(parent, not_ours), end; !not_ours && it != end; it.increment(not_ours)) {
    std::error_code vanished;
    if (!it->path().filename().string().starts_with(kPrefix) || it->is_symlink(vanished) ||
        !fs::exists(it->path() / kMarker, vanished))
      continue;
    try {
      if (try_lock_folder(it->path(), Lock::Exclusive).is_open()) fs::remove_all(it->path(), vanished);
    } catch (const std::system_error&) {
      continue;  // another process was quicker
    }
  }
}

}  // namespace

Scratch::Scratch() {
  const fs::path parent = fs::temp_directory_path();
  remove_abandoned(parent);
  std::string pattern = parent / (std::string(kPrefix) + "XXXXXX");
  if (mkdtemp(pattern.data()) == nullptr) throw_errno("cannot make a folder in " + parent.string());
  path_ = pattern;
  lock_ = try_lock_folder(path_, Lock::Exclusive);
  write_file_atomically(path_ / kMarker, "", Durability::Disposable);
}

Scratch::~Scratch() {
  std::error_code busy;  // then a later process removes it
  fs::remove_all(path_, busy);
}

}  // namespace stridefuzz
