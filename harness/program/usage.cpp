#include "harness/program/usage.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <regex>
#include <sstream>

namespace stridefuzz {

// Stored cases hold these words.
std::span<const Setting> all_settings() {
  using namespace setting;
  static const std::vector<Setting> table{
      {kSpelling, {"aten", "public"}},
      {kBackward, {"none", "contiguous", "transposed", "gapped", "expanded", "loss"}},
      {kAgain, {"never", "layouts"}},
      {kInputs, {"tensors", "views", "views-of-storage", "parameters", "buffers", "constants"}},
      {kBetween, {"nothing", "write-first", "write-last"}},
      {kComposed, {"nothing", "grad", "jvp"}},
      {kExample, {"alike", "contiguous", "transposed"}},
      {kSaved, {"no", "yes"}},
      {kSizes, {"static", "dynamic"}},
      {kRows, {"near", "far"}},
      {kMode, {"default", "reduce-overhead", "max-autotune", "max-autotune-no-cudagraphs"}},
      {kOptions,
       {"", "cpp.min_chunk_size=1", "cpp.simdlen=256", "cpp.simdlen=1", "inplace_buffers=False",
        "pick_loop_orders=False"}},
      {kExamples, {"2", "0", "1", "3", "5"}},
      {kInDims,
       {"first", "second", "last", "mixed", "interleaved", "expanded", "first-unbatched", "last-unbatched",
        "unbatched"}},
      {kOutDim, {"first", "second", "last"}},
      {kTangents, {"alike", "contiguous", "transposed", "gapped"}}};
  return table;
}

const Setting* setting_named(std::string_view key) {
  const auto found = std::ranges::find(all_settings(), key, &Setting::key);
  return found == all_settings().end() ? nullptr : &*found;
}

std::string_view setting_of(const Program& program, std::string_view key) {
  const auto found = program.usage.find(key);
  if (found != program.usage.end()) return found->second;
  return is_of_one_target(key) ? "" : setting_named(key)->values.front();
}

std::string set_setting(Program& program, const Setting& setting, std::string_view value) {
  if (setting.key == setting::kOptions && !options_in_python(value))
    return "options such as cpp.simdlen=256, inplace_buffers=False";
  if (setting.key != setting::kOptions && std::ranges::count(setting.values, value) == 0)
    return fmt::format("one of {}", fmt::join(setting.values, ", "));
  program.usage.erase(std::string(setting.key));
  if (value != setting.values.front()) program.usage.emplace(setting.key, value);
  return "";
}

std::string set_setting(Program& program, std::string_view key, std::string_view value) {
  static const std::regex kOfOneTarget(R"(\w+\.\w+ [\w.-]+)");
  if (const Setting* shared = setting_named(key)) return set_setting(program, *shared, value);
  constexpr size_t kLongest = 200;
  const std::string both = fmt::format("{} {}", key, value);
  if (both.size() > kLongest || !std::regex_match(both, kOfOneTarget))
    return "a setting as in roundtrip.format: pickle";
  program.usage[std::string(key)] = value;
  return "";
}

std::optional<std::string> options_in_python(std::string_view options) {
  const auto is_plain = [](const std::string& word) {
    return !word.empty() &&
           std::ranges::all_of(word, [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '.'; });
  };
  std::vector<std::string> items;
  std::istringstream list{std::string(options)};
  for (std::string item; std::getline(list, item, ',');) {
    std::erase(item, ' ');
    const size_t equals = item.find('=');
    const std::string name = item.substr(0, equals);
    const std::string value = equals == std::string::npos ? "" : item.substr(equals + 1);
    if (!is_plain(name) || !is_plain(value)) return std::nullopt;
    const bool is_integer =
        value.find_first_not_of("0123456789") == std::string::npos && (value == "0" || value.front() != '0');
    const bool is_literal = is_integer || value == "True" || value == "False" || value == "None";
    items.push_back(fmt::format("\"{0}\": {1}{2}{1}", name, is_literal ? "" : "\"", value));
  }
  return fmt::format("{{{}}}", fmt::join(items, ", "));
}

}  // namespace stridefuzz
