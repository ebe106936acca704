// Makes a new finding a known one.
#pragma once

#include <filesystem>
#include <vector>

namespace stridefuzz {

struct Acceptance {
  std::string reason;
  std::string releases;
  std::string upstream;
  std::string into;                            // the accepted finding whose further cases these become, if any
  std::string (*current_release)() = nullptr;  // for a case that does not say where it was seen
};

// Moves a new finding's cases to the accepted ones, or changes the labels of an accepted one. It replaces no file, and
// deletes only a copy that adds nothing to an accepted case. Gives the cases.
std::vector<std::filesystem::path> accept_finding(const std::filesystem::path& corpus, const std::string& id,
                                                  const Acceptance& given);

}  // namespace stridefuzz
