// The targets, and what each promises.
#pragma once

#include <memory>
#include <span>

#include "harness/compare/contract.h"
#include "harness/generate/mutator.h"

namespace stridefuzz {

enum class Style : uint8_t {
  Stepwise,  // observed after every call
  Gradients,
  Whole,  // observed through what the program returns, and its inputs
};

// Which inputs the function has to take out of their flat storage itself, since the target cannot be handed them.
enum class Rebuilt : uint8_t { None, Sharing, AllButPlain };

// How much may be spent on a target that does not run inside libFuzzer's callback.
struct Pace {
  int candidates = 1;  // programs that the reference looks at for each one that is run
  size_t batch = 1;
  int tries = 1;            // at taking one feature out of a case
  int polish = 0;           // failed tries at making its numbers smaller
  int64_t sweep_share = 1;  // a sweep makes this many times fewer calls than on eager
  double patience = 1;      // times --timeout
  size_t width = 1;         // variants that are tried at once, if each gets a graph of its own
};

struct Target {
  std::string name;
  std::string_view summary;
  Contract contract;
  Style style = Style::Stepwise;
  bool (*takes)(const Op&) = nullptr;
  bool in_libtorch = false;
  std::vector<std::string_view> recipes;  // in harness/python/recipes, one after another
  std::string argument;                   // what stands for NAME in them
  std::vector<std::string_view> layers;   // the targets that it is built on, lowest first
  Pace pace;
  Rebuilt rebuilt = Rebuilt::None;
  bool compiles = false;  // with torch.compile
  bool batches = false;   // many programs in one compile
  bool leaks = false;     // one program's error can show in the next, so each gets a process of its own
  bool reshapes = false;  // each program runs on several shapes

  Severity severity(Kind kind) const { return contract.severity(kind); }
  bool is_pattern() const { return name.ends_with(":NAME"); }
  bool comes_with_torch() const { return !is_pattern() && name != "xla"; }
  bool in_python() const { return style != Style::Gradients; }
};

// With `device:NAME` and `compile:NAME` as they stand.
std::span<const Target> all_targets();

// Throws an InputError that suggests a name.
const Target& target_named(std::string_view name);

// The Python that makes a program run on the target.
std::string recipe_of(const Target& target);

// The target's ops among those named; all of its ops if none is. Throws an InputError for an unknown name.
OpPool op_pool(const Target& target, std::span<const std::string> names);

}  // namespace stridefuzz
