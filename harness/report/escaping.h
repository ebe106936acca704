// Keeps text from cases, paths and messages as text.
#pragma once

#include <string>
#include <string_view>

namespace stridefuzz {

// For a terminal: control characters, other than tabs and the ends of lines, are spelt out.
std::string printable(std::string_view text);

// On one line, also inside a table.
std::string escape_markdown(std::string_view text);

// With a fence that the text does not contain.
std::string markdown_code(std::string_view text, std::string_view language);

}  // namespace stridefuzz
