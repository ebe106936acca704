#include "harness/oracle/declaration.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <deque>
#include <regex>

#include "harness/program/case.h"
#include "harness/program/spelling.h"

namespace stridefuzz {
namespace {

constexpr int kPlenty = 1 << 30;
// clang-format off
constexpr Tuning kNative{.shape = {}, .starting_inputs = kPlenty, .reviews = kPlenty, .minimizing_share = kPlenty,
                       .baseline_share = 64, .write_up_seconds = 1, .tries = kPlenty, .polish = kPlenty,
                       .neighbours = 1200};
constexpr Tuning kFast{.candidates = 4, .starting_inputs = 4000, .sweep_share = 50, .tries = 12, .polish = 200};
constexpr Tuning kQuick{.candidates = 24, .starting_inputs = 1000, .sweep_share = 800, .tries = 12, .polish = 60};
constexpr Tuning kSlow{.candidates = 400, .starting_inputs = 64, .sweep_share = 16000, .write_up_seconds = 1.5,
                     .tries = 2, .polish = 5};
// A try at minimizing is a compile of its own, and costs as much as five programs of a batch.
constexpr Tuning kBatched{.candidates = 400, .starting_inputs = 64, .minimizing_share = 10, .sweep_share = 16000,
                        .write_up_seconds = 3, .tries = 2, .polish = 8, .width = 4};
constexpr Tuning kBuilt{.candidates = 400, .starting_inputs = 16, .sweep_share = 16000, .write_up_seconds = 3,
                      .tries = 2, .polish = 5, .width = 3};
// clang-format on

void set_tuning(Target& target) {
  constexpr int kLongestChain = 20;
  constexpr int kLongestChainOfARuntime = 5;
  const bool is_whole = target.style == Style::Whole;
  target.tuning = target.batches                    ? kBatched
                  : target.vectorizes               ? kBuilt
                  : target.compiles                 ? kSlow
                  : target.in_libtorch && !is_whole ? kFast
                                                    : kQuick;
  target.tuning.batch = target.batches ? kLargestBatch : is_whole ? kSmallestBatch : kLargestBatch / 2;
  if (is_whole) target.tuning.shape.longest_chain = kLongestChain;
  target.tuning.shape.dense_inputs = target.rebuilt == Rebuilt::AllButDense || target.rebuilt == Rebuilt::AllButFormats;
  target.tuning.shape.in_any_order = target.rebuilt == Rebuilt::AllButDense;
  // Such a runtime has kernels for few ops and layouts, and one call that it lacks costs the whole chain.
  if (target.tuning.shape.dense_inputs && is_whole) target.tuning.shape.longest_chain = kLongestChainOfARuntime;
  if (target.in_libtorch && target.source.empty()) target.linked_tuning = kNative;
}

using Words = std::vector<std::string_view>;

[[noreturn]] void reject(std::string_view key, std::string_view expected, const nlohmann::json& found) {
  throw InputError(fmt::format("{}: expected {}, but found {}", key, expected, found.dump()));
}

std::string_view word_in(const nlohmann::json& json, std::string_view key) {
  if (!json.is_string()) reject(key, "a string", json);
  return json.get_ref<const std::string&>();
}

Words words_in(const nlohmann::json& json, std::string_view key) {
  if (json.is_string()) return {word_in(json, key)};
  if (!json.is_array()) reject(key, "a list of strings", json);
  Words words;
  for (const nlohmann::json& item : json) words.push_back(word_in(item, key));
  return words;
}

// Its position among the choices.
size_t choice_of(std::string_view word, std::string_view key, const Words& choices) {
  const auto found = std::ranges::find(choices, word);
  if (found == choices.end()) reject(key, fmt::format("one of {}", fmt::join(choices, ", ")), word);
  return found - choices.begin();
}

auto items_in(const nlohmann::json& json, std::string_view key) {
  if (!json.is_object()) reject(key, "a dict", json);
  return json.items();
}

Kind open_kind(std::string_view word, std::string_view key) {
  choice_of(word, key, {"values", "aliasing", "accepts", "strides", "error-class", "cosmetic"});
  return enum_named<Kind>(kKindNames, word).value();
}

void read_traits(Target& target, const Words& traits) {
  const Words names{"in libtorch",  "compiles",       "warms up",     "shares graphs", "generates kernels",
                    "leaks errors", "tracks strides", "orders views", "meets tags",    "moves results"};
  Contract& contract = target.contract;
  const std::array flags{&target.in_libtorch,       &target.compiles,         &target.warms_up,
                         &target.batches,           &target.vectorizes,       &target.leaks,
                         &contract.tracks_strides,  &contract.views_by_order, &contract.meets_declared_needs,
                         &target.only_moves_results};
  for (bool* flag : flags) *flag = false;
  for (const std::string_view trait : traits) *flags[choice_of(trait, "traits", names)] = true;
}

// In a case, such a key has the target's name in front.
std::string_view own_key(const Target& target, std::string_view key) {
  static std::deque<std::string> keys;
  return keys.emplace_back(std::regex_replace(fmt::format("{}.{}", target.name, key), std::regex("-"), "_"));
}

void read_own_settings(Target& target, const nlohmann::json& settings) {
  for (const auto& [key, values] : items_in(settings, "own_settings")) {
    const Setting& own = target.settings.emplace_back(own_key(target, key), words_in(values, key));
    const auto is_plain = [&](std::string_view value) {
      Program any;
      return set_setting(any, own.key, value).empty();
    };
    if (own.values.size() < 2 || !std::ranges::all_of(own.values, is_plain))
      reject(key, "a name, and two or more words of letters and digits", values);
  }
}

void read_waivers(Target& target, const nlohmann::json& waivers) {
  for (const auto& [when, kinds] : items_in(waivers, "waives")) {
    const auto own = std::ranges::find(target.settings, own_key(target, when.substr(0, when.find('='))), &Setting::key);
    if (own == target.settings.end()) reject("waives", "one of own_settings and its value, as in format=pickle", when);
    const size_t value = choice_of(when.substr(when.find('=') + 1), "waives", own->values);
    for (const std::string_view kind : words_in(kinds, "waives"))
      target.waivers.push_back({own->key, value == 0 ? "" : own->values[value], open_kind(kind, "waives")});
  }
}

void read_entry(Target& target, std::string_view key, const nlohmann::json& value) {
  if (key == "argument") target.argument = word_in(value, key);
  if (key == "built_on") target.layers = words_in(value, key);
  if (key == "traits") read_traits(target, words_in(value, key));
  if (key == "own_settings") read_own_settings(target, value);
  if (key == "waives") read_waivers(target, value);
  if (key == "observed")
    target.style = static_cast<Style>(choice_of(word_in(value, key), key, {"calls", "gradients", "end"}));
  if (key == "inputs")
    target.rebuilt =
        static_cast<Rebuilt>(choice_of(word_in(value, key), key, {"any", "unshared", "dense", "formats", "plain"}));
  if (key == "turns")
    target.turns = static_cast<Turns>(choice_of(word_in(value, key), key, {"one", "shapes", "examples", "tangents"}));
  if (key == "ops") {
    Words names;
    for (const auto& [name, takes] : op_sets()) names.push_back(name);
    target.takes = op_sets()[choice_of(word_in(value, key), key, names)].second;
  }
  if (key == "needs") {
    for (const auto& [module, how] : items_in(value, key)) target.needs[module] = word_in(how, key);
  }
  if (key == "settings") {
    Words keys;
    for (const Setting& setting : all_settings()) keys.push_back(setting.key);
    for (const std::string_view word : words_in(value, key))
      target.settings.push_back(all_settings()[choice_of(word, key, keys)]);
  }
  if (key == "promises") target.contract.values = Severity::Ignored;
  for (const std::string_view kind : key == "promises" || key == "notes" ? words_in(value, key) : Words{})
    target.contract.set(open_kind(kind, key), key == "notes" ? Severity::Note : Severity::Error);
}

}  // namespace

Target declared_target(const nlohmann::json& described) try {
  // In the order in which they are read.
  const Words keys{"name",  "argument", "observed",     "built_on", "ops",   "inputs", "promises",
                   "notes", "settings", "own_settings", "waives",   "turns", "traits", "needs"};
  const nlohmann::json& declared = described.at("declared");
  Target target{.name = std::string(word_in(declared.at("name"), "name")),
                .summary = word_in(described.at("summary"), ""),
                .source = word_in(described.at("source"), ""),
                .file = described.value("file", ""),
                .takes = traceable_op,
                .compiles = true};
  if (!target.file.empty() && !std::regex_match(target.name, std::regex("[a-zA-Z][a-zA-Z0-9_-]{0,39}")))
    reject("name", "a word of letters, digits and dashes", target.name);
  std::ranges::replace(target.name, '_', '-');
  for (size_t kind = 0; kind < kKindCount; ++kind) target.contract.set(static_cast<Kind>(kind), Severity::Ignored);
  target.contract.values = Severity::Error;
  for (const auto& [key, value] : declared.items()) choice_of(key, "a key", keys);
  for (const std::string_view key : keys) {
    if (declared.contains(key)) read_entry(target, key, declared.at(key));
  }
  if (!target.file.empty() && target.in_libtorch) reject("traits", "those of a target in Python", "in libtorch");
  set_tuning(target);
  return target;
} catch (const InputError& error) {
  throw InputError(fmt::format("{}: {}", described.at("place").get<std::string>(), error.what()));
}

}  // namespace stridefuzz
