// The commands that only list.
#pragma once

#include <string>

namespace stridefuzz {

std::string ops_listing();
std::string targets_listing(const std::string& python);

}  // namespace stridefuzz
