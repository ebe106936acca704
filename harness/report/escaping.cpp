#include "harness/report/escaping.h"

#include <fmt/format.h>

namespace stridefuzz {

std::string printable(std::string_view text) {
  std::string shown;
  for (size_t i = 0; i < text.size(); ++i) {
    // UTF-8 has the controls from U+0080 to U+009F as two bytes.
    const bool is_upper = text[i] == '\xc2' && i + 1 < text.size() && (text[i + 1] & 0xe0) == 0x80;
    const auto byte = static_cast<unsigned char>(text[is_upper ? ++i : i]);
    const bool is_control = is_upper || byte == 0x7f || (byte < ' ' && byte != '\n' && byte != '\t');
    shown += is_control ? fmt::format("\\x{:02x}", byte) : std::string{text[i]};
  }
  return shown;
}

std::string escape_markdown(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    if (std::string_view("\\`*_[]<>|&~$@#").find(c) != std::string_view::npos) escaped += '\\';
    escaped += static_cast<unsigned char>(c) < ' ' ? ' ' : c;
  }
  return escaped;
}

std::string markdown_code(std::string_view text, std::string_view language) {
  std::string fence = "```";
  while (text.find(fence) != std::string_view::npos) fence += '`';
  return fmt::format("{}{}\n{}{}{}\n", fence, language, text, text.ends_with('\n') ? "" : "\n", fence);
}

}  // namespace stridefuzz
