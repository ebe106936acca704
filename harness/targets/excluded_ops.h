// The view ops of ATen that the reference leaves out, and why.
#pragma once

#include <string_view>

namespace stridefuzz {

struct ExcludedOps {
  std::string_view reason;
  std::string_view names;  // separated by spaces
};

inline constexpr ExcludedOps kExcludedOps[] = {{"none", ""}};

}  // namespace stridefuzz
