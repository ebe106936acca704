// Samples of valid arguments: the calls of PyTorch's OpInfo table, and those of the user's scripts.
#pragma once

#include <filesystem>

#include "harness/generate/sample_pool.h"
#include "harness/worker/python_process.h"

namespace stridefuzz {

// Calls as python/stridefuzz/sampling.py writes them, one in a line. Each is parsed when it is needed.
struct SampleLines {
  std::string text;
  std::vector<size_t> of_scripts;  // the indices of the ops that the user's scripts call
};

// The pool of the ops among these that have no rule.
SamplePool sample_pool_for(const OpPool& ops, SampleLines lines, uint64_t seed);

class SampleRecorder {
 public:
  explicit SampleRecorder(Python python) : python_(std::move(python)) {}

  // Recorded once for each release, and kept in the cache. Throws a TargetError if the table cannot be loaded.
  void add_opinfo(const std::string& release, const std::function<void(const std::string&)>& say);

  // It runs the script. Throws an InputError if that fails or calls no op.
  void add_script(const std::filesystem::path& script, std::span<const std::string> libraries);

  void add_lines(const std::string& text, bool is_of_script);

  const SampleLines& samples() const { return lines_; }

 private:
  std::string record(const std::string& script, std::span<const std::string> libraries) const;

  Python python_;
  SampleLines lines_;
};

}  // namespace stridefuzz
