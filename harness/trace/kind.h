// The ways in which a target can differ from the reference.
#pragma once

#include <cstdint>
#include <string_view>

namespace stridefuzz {

// Worst first.
enum class Kind : uint8_t {
  Crash,
  Hang,
  OutOfBounds,
  Values,
  Shape,
  Aliasing,
  Refuses,
  Accepts,
  Strides,
  ErrorClass,
  Cosmetic
};

inline constexpr std::string_view kKindNames[] = {"crash",   "hang",        "out-of-bounds", "values",
                                                  "shape",   "aliasing",    "refuses",       "accepts",
                                                  "strides", "error-class", "cosmetic"};
inline constexpr size_t kKindCount = sizeof(kKindNames) / sizeof(kKindNames[0]);

inline std::string_view name_of(Kind kind) { return kKindNames[static_cast<size_t>(kind)]; }

// The target's process does not outlive it.
inline bool is_lethal(Kind kind) { return kind <= Kind::Hang; }

}  // namespace stridefuzz
