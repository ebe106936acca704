// The targets, and what each promises.
#pragma once

#include <algorithm>
#include <map>
#include <span>

#include "harness/generate/mutator.h"
#include "harness/oracle/op_sets.h"
#include "harness/program/usage.h"
#include "harness/trace/contract.h"

namespace stridefuzz {

enum class Style : uint8_t {
  Stepwise,  // observed after every call
  Gradients,
  Whole,  // observed through what the program returns, and its inputs
};

// Which inputs the function has to take out of their flat storage itself, since the target cannot be handed them.
enum class Rebuilt : uint8_t { None, Sharing, AllButDense, AllButFormats, AllButPlain };

// A turn is one call of a compiled or transformed function, on one set of inputs. This says what a target's further
// turns vary, beside those that a case's settings ask for.
enum class Turns : uint8_t { None, Shapes, Examples, Tangents };

inline constexpr size_t kSmallestBatch = 8;
inline constexpr size_t kLargestBatch = 96;

// How much generating and minimizing a target can afford. It follows from the target's traits.
struct Tuning {
  ProgramShape shape{.most_calls = 4, .chained = true};
  int candidates = 1;             // mutations that are rated for each program that is run
  size_t batch = 1;               // programs that go to a sandbox together, until their time has been measured
  int64_t starting_inputs = 0;    // of the corpus that a campaign runs, about; the others are only mutated
  size_t reviews = 0;             // accepted cases that a campaign replays before it starts
  int minimizing_share = 50;      // tries at minimizing the less urgent findings, for 100 programs
  int baseline_share = 4;         // one in this many programs that agree runs on the baseline too
  int64_t sweep_share = 1;        // a sweep makes this many times fewer calls than on eager
  double write_up_seconds = 0.3;  // that the scripts of a new finding take, about

  // For minimizing.
  int tries = 1;         // at taking one feature out of a case
  int polish = 0;        // failed tries at making its numbers smaller
  int neighbours = 200;  // random variants to look at when no pass gets further
  size_t width = 1;      // variants that are tried at once, if each gets a graph of its own

  // The fuzzer's own process runs the programs.
  bool is_linked() const { return batch == 1; }
};

// What a file in python/stridefuzz/targets, or one of --load, declares.
struct Target {
  // With this value of a setting, that kind is not compared.
  struct Waiver {
    std::string_view key;
    std::string_view value;
    Kind kind;
  };

  std::string name;
  std::string_view summary;
  std::string_view source;  // the Python that runs a program on it
  std::string argument;     // what stands for NAME in that
  std::string file;         // if it is a user's
  Contract contract;
  std::vector<Waiver> waivers;
  Style style = Style::Whole;
  bool (*takes)(const Op&) = nullptr;
  std::vector<std::string_view> layers;      // the targets that it is built on, lowest first
  std::map<std::string, std::string> needs;  // modules beside PyTorch, and how each is installed
  Rebuilt rebuilt = Rebuilt::None;
  bool in_libtorch = false;
  bool compiles = false;
  bool warms_up = false;    // its first call costs seconds, and a fork of the process that has made it still works
  bool batches = false;     // many programs in one compile
  bool leaks = false;       // one program's error can show in the next, so each gets a process of its own
  bool vectorizes = false;  // it generates and fuses kernels
  bool only_moves_results = false;  // eager makes the calls, so no op is to blame
  Turns turns = Turns::None;
  std::vector<Setting> settings;  // of a case, that it follows and that a campaign varies
  Tuning tuning;
  std::optional<Tuning> linked_tuning;  // in libtorch, if that differs

  Severity severity(Kind kind) const { return contract.severity(kind); }
  bool has(std::string_view key) const { return std::ranges::count(settings, key, &Setting::key) > 0; }
  bool follows(const Program& program, std::string_view key) const { return has(key) && has_setting(program, key); }
  bool is_pattern() const { return name.ends_with(":NAME"); }
  // Its PyTorch has it only if --load brings it, or may.
  bool is_named_by_user() const { return name.find(':') != std::string::npos || !file.empty(); }
};

// With `device:NAME` and `compile:NAME` as they stand. Each comes after those that it is built on.
std::vector<const Target*> all_targets();

// From what python/stridefuzz/declarations.py says of a file. Throws an InputError for a bad declaration.
const Target& add_target(std::string_view described);

// Null if there is none, as when a stored case is of a target whose file is not loaded.
const Target* find_target(std::string_view name);
// Throws an InputError that suggests a name.
const Target& target_named(std::string_view name);

// The target run on whole programs, so that its snapshots can be laid beside those of one that takes these turns.
const Target& as_whole(const Target& target, Turns turns);

// torch.compile with the back end that `aot_autograd` makes of a compiler that does nothing.
const Target& plain_aot_autograd();

// The text of one in python/stridefuzz/recipes.
std::string recipe_named(std::string_view name);

// The Python that makes a program run on the target.
std::string recipe_of(const Target& target, std::string_view device = "");

// Such as cuda or cuda:1. It is safe inside Python's quotes.
bool is_device_name(const std::string& name);
// Then --device does not apply to it.
bool is_a_device(const Target& target);

// The target's ops among those named; those with a rule if none is. Throws an InputError for an unknown name.
OpPool op_pool(const Target& target, std::span<const std::string> names, bool may_be_empty = false);

// Those of the pool that have a rule, or those that have none.
OpPool with_rule(OpPool pool, bool has_rule);

}  // namespace stridefuzz
