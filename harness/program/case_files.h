// Cases on disk.
#pragma once

#include <filesystem>

#include "harness/program/case.h"

namespace stridefuzz {

// Reads a text case or a fuzzer input, and checks it against the reference.
// Throws an InputError of the form "file:line:column: message".
Case load_case(const std::filesystem::path& path);

// With its own message for a folder.
Case load_one_case(const std::filesystem::path& path);

// The *.case files in a folder, sorted. None if the folder is missing.
std::vector<std::filesystem::path> cases_in(const std::filesystem::path& folder, bool recursive);

}  // namespace stridefuzz
