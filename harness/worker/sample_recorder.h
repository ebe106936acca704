// Samples of valid arguments: the calls of PyTorch's OpInfo table, and those of the user's scripts.
#pragma once

#include <filesystem>
#include <map>

#include "harness/generate/sample_mutator.h"
#include "harness/worker/python_process.h"

namespace stridefuzz {

class SampleRecorder {
 public:
  explicit SampleRecorder(Python python) : python_(std::move(python)) {}

  // Recorded once for each release, and kept in the cache. Throws a TargetError if the table cannot be loaded.
  void add_opinfo(const std::string& release, const std::function<void(const std::string&)>& say);

  // It runs the script. Throws an InputError if that fails or calls no op.
  void add_script(const std::filesystem::path& script, std::span<const std::string> libraries);

  // As python/stridefuzz/sampling.py writes them.
  void add_lines(const std::string& text, bool is_of_script);

  // Valid while this lives.
  RecordedSamples samples() const;

 private:
  std::string record(const std::string& script, std::span<const std::string> libraries) const;

  Python python_;
  std::map<std::string, std::vector<std::string>, std::less<>> lines_;  // by op; each is parsed when it is needed
  OpPool of_scripts_;
};

}  // namespace stridefuzz
