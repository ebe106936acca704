// The targets, and what each promises.
#pragma once

#include <memory>
#include <span>

#include "harness/compare/judge.h"
#include "harness/generate/mutator.h"

namespace stridefuzz {

enum class Severity : uint8_t { Error, Note };

struct Target {
  std::string_view name;
  std::string_view summary;
  // The contract, one letter for each Kind: E an error, n a note, - not compared.
  std::string_view contract;
  bool (*takes)(const Op&);
  std::unique_ptr<Judge> (*make_judge)(Budget);

  Severity severity(Kind kind) const {
    return contract[static_cast<size_t>(kind)] == 'n' ? Severity::Note : Severity::Error;
  }
};

std::span<const Target> all_targets();

// Throws an InputError that suggests a name.
const Target& target_named(std::string_view name);

// A target, with what must be loaded wherever it runs.
struct Setup {
  const Target* target = nullptr;
  std::vector<std::string> libraries;
};

// Loads the libraries into this process for good.
std::unique_ptr<Judge> start_target(const Setup& setup, Budget budget);

// The target's ops among those named; all of its ops if none is. Throws an InputError for an unknown name.
OpPool op_pool(const Target& target, std::span<const std::string> names);

// The release of PyTorch that targets run on.
std::string torch_release();

}  // namespace stridefuzz
