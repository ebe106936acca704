// Installs releases of PyTorch from conda-forge, each into an environment of its own in the cache.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace stridefuzz {

// "2.1", "2.2" and so on for "2.1..2.14"; an end keeps its patch number. Throws an InputError for an open range.
std::vector<std::string> releases_between(const std::string& range);

// "2.8", "2.14.1"
bool is_release(const std::string& text);

// The Python of its CPU build, which is installed now if it has to be. Throws a TargetError if that fails.
std::string python_of_release(const std::string& release);

}  // namespace stridefuzz
