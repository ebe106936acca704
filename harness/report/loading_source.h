// How a script gets the libraries of --load without a path of this machine.
#pragma once

#include <span>
#include <string>

namespace stridefuzz {

// A short Python file is part of the script. Any other is looked for from the working directory and the script upward,
// by the path that it has from this run's working directory.
std::string loading_source(std::span<const std::string> libraries);

// "build/libops.so"; for a file outside the working directory, from the folder that holds both.
std::string relative_path_of(const std::string& library);

}  // namespace stridefuzz
