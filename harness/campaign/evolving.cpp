#include "harness/campaign/evolving.h"

#include <fmt/format.h>

#include <cstdlib>
#include <regex>
#include <thread>

#include "harness/os/files.h"
#include "harness/program/encoding.h"

namespace stridefuzz {

namespace fs = std::filesystem;

namespace {

// Another campaign may be removing the folder meanwhile, which is as good as its being empty.
std::vector<fs::path> entries_of(const fs::path& folder) {
  std::vector<fs::path> paths;
  std::error_code vanished;
  for (fs::directory_iterator it(folder, vanished), end; !vanished && it != end; it.increment(vanished))
    paths.push_back(it->path());
  return paths;
}

bool is_left_by_a_campaign(const fs::path& folder) {
  const auto is_named = [](const fs::path& path, const char* pattern) {
    return fs::is_directory(path) && std::regex_match(path.filename().string(), std::regex(pattern));
  };
  return is_named(folder, "[[:alnum:]]{6}") && std::ranges::all_of(entries_of(folder), [&](const fs::path& scratch) {
           return is_named(scratch, R"(job-\d+|seeds|kept|control)");
         });
}

// Waits a little: locks of this kind are otherwise held only while a campaign starts.
Descriptor lock_patiently(const fs::path& folder, Lock lock, int tries) {
  for (; tries > 0; --tries) {
    if (Descriptor held = try_lock_folder(folder, lock); held.is_open()) return held;
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  throw std::runtime_error(
      fmt::format("{} is in use by another campaign or prune; try again when that has ended", folder.string()));
}

}  // namespace

Evolving::Evolving(const fs::path& corpus, bool alone) : inputs_(inputs_of(corpus)) {
  const fs::path incoming = corpus / "evolving/incoming";
  make_folder_that_git_ignores(corpus / "evolving");
  fs::create_directories(inputs_);
  fs::create_directories(incoming);
  corpus_lock_ = lock_patiently(inputs_, alone ? Lock::Exclusive : Lock::Shared, 25);
  // Keeps others from taking the new folder for an abandoned one before it is locked.
  const Descriptor starting = lock_patiently(incoming, Lock::Exclusive, 3000);
  for (const fs::path& left : entries_of(incoming)) {
    if (!is_left_by_a_campaign(left) || !try_lock_folder(left, Lock::Exclusive).is_open()) continue;
    for (const fs::path& folder : entries_of(left)) take_in(folder);
    fs::remove_all(left);
  }
  std::string pattern = incoming / "XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) throw_errno("cannot make a folder in " + incoming.string());
  own_ = pattern;
  own_lock_ = try_lock_folder(own_, Lock::Exclusive);
}

Evolving::~Evolving() {
  std::error_code not_empty;  // then the next campaign takes it in
  fs::remove(own_, not_empty);
}

fs::path Evolving::scratch(const std::string& name) const {
  std::error_code full_disk;  // a job that cannot keep inputs can still find bugs
  fs::create_directories(own_ / name, full_disk);
  return full_disk ? own_ : own_ / name;
}

void Evolving::take_in(const fs::path& folder) const {
  Program program;
  std::error_code full_disk;  // inputs are disposable
  for (const fs::path& path : entries_of(folder)) {
    if (fs::is_regular_file(path) && decode_program(read_file(path), program))
      fs::rename(path, inputs_ / path.filename(), full_disk);
  }
  discard(folder);
}

void Evolving::discard(const fs::path& folder) const {
  if (folder != own_) fs::remove_all(folder);
}

size_t count_files(const fs::path& folder) { return entries_of(folder).size(); }

}  // namespace stridefuzz
