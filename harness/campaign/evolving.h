// The inputs that libFuzzer keeps, in a corpus's evolving/ folder.
#pragma once

#include <filesystem>

#include "harness/os/descriptor.h"

namespace stridefuzz {

// libFuzzer writes files non-atomically and deletes ones that it has bettered. So each job writes to a folder of its
// own, and only whole inputs are moved from there to the folder that all campaigns read.
class Evolving {
 public:
  // Takes in what killed campaigns left behind. With `alone`, throws if a campaign is using the corpus.
  Evolving(const std::filesystem::path& corpus, bool alone);
  Evolving(const Evolving&) = delete;
  Evolving& operator=(const Evolving&) = delete;
  ~Evolving();

  static std::filesystem::path inputs_of(const std::filesystem::path& corpus) { return corpus / "evolving/inputs"; }
  const std::filesystem::path& inputs() const { return inputs_; }

  // An empty folder that only this process uses.
  std::filesystem::path scratch(const std::string& name) const;

  // Moves the whole inputs in `folder` to the shared ones, and removes the rest with it.
  void take_in(const std::filesystem::path& folder) const;

  void discard(const std::filesystem::path& folder) const;

 private:
  std::filesystem::path inputs_;
  std::filesystem::path own_;
  Descriptor corpus_lock_;
  Descriptor own_lock_;
};

size_t count_files(const std::filesystem::path& folder);

}  // namespace stridefuzz
