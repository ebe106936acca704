// How a script gets the libraries of --load without a path of this machine.
#pragma once

#include <span>
#include <string>

namespace stridefuzz {

// The script looks for each, so that it passes once the file is mended. It also holds a copy of a short Python file,
// for where that is missing.
std::string loading_source(std::span<const std::string> libraries);

// "build/libops.so"; for a file outside the working directory, from the folder that holds both.
std::string relative_path_of(const std::string& library);

}  // namespace stridefuzz
