// The targets command.
#pragma once

#include <string>
#include <vector>

namespace stridefuzz {

std::string targets_listing(const std::string& python, std::vector<std::string> files);

}  // namespace stridefuzz
