// Files that are compiled into the executable, so that it needs no checkout.
#pragma once

#include <span>
#include <string_view>

namespace stridefuzz {

struct EmbeddedFile {
  std::string_view path;  // from the root of the repository
  std::string_view text;
};

std::span<const EmbeddedFile> embedded_files();

// Throws std::logic_error if there is none.
std::string_view embedded_file(std::string_view path);

}  // namespace stridefuzz
