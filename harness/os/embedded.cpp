#include "harness/os/embedded.h"

#include <stdexcept>
#include <string>

namespace stridefuzz {

std::span<const EmbeddedFile> embedded_files() {
  using std::string_view_literals::operator""sv;
  static constexpr EmbeddedFile kFiles[] = {
#include "embedded_files.inc"
  };
  return kFiles;
}

std::string_view embedded_file(std::string_view path) {
  for (const EmbeddedFile& file : embedded_files()) {
    if (file.path == path) return file.text;
  }
  throw std::logic_error("no embedded file " + std::string(path));
}

}  // namespace stridefuzz
