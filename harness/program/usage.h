// The settings of a case: how people would run its program. A target ignores those that it has no use for.
#pragma once

#include <span>
#include <string>

#include "reference/program/program.h"

namespace stridefuzz {

namespace setting {
inline constexpr std::string_view kSpelling = "spelling";
inline constexpr std::string_view kBackward = "backward";
inline constexpr std::string_view kAgain = "again";
inline constexpr std::string_view kInputs = "inputs";
inline constexpr std::string_view kBetween = "between";
inline constexpr std::string_view kComposed = "composed";
inline constexpr std::string_view kExample = "example";
inline constexpr std::string_view kSaved = "saved";
inline constexpr std::string_view kSizes = "sizes";
inline constexpr std::string_view kRows = "rows";
inline constexpr std::string_view kMode = "mode";
inline constexpr std::string_view kOptions = "options";
inline constexpr std::string_view kExamples = "examples";
inline constexpr std::string_view kInDims = "in_dims";
inline constexpr std::string_view kOutDim = "out_dim";
inline constexpr std::string_view kTangents = "tangents";
}  // namespace setting

struct Setting {
  std::string_view key;
  std::vector<std::string_view> values;  // the default first. Options may also be any others
};

std::span<const Setting> all_settings();
// A target's file may declare settings of its own, as `roundtrip.format`. Only that target knows their values.
inline bool is_of_one_target(std::string_view key) { return key.find('.') != std::string_view::npos; }
// Null if there is none that targets share.
const Setting* setting_named(std::string_view key);

std::string_view setting_of(const Program& program, std::string_view key);
inline bool has_setting(const Program& program, std::string_view key) { return program.usage.contains(key); }

// Says what was expected if it is no value of the setting. The default takes the setting out.
std::string set_setting(Program& program, const Setting& setting, std::string_view value);
// Likewise, for a key that has been read.
std::string set_setting(Program& program, std::string_view key, std::string_view value);

// "cpp.simdlen=256, inplace_buffers=False" as a Python dict. Nothing unless each value is a number, a bool or a word.
std::optional<std::string> options_in_python(std::string_view options);

}  // namespace stridefuzz
