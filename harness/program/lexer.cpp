#include "harness/program/lexer.h"

#include <fmt/format.h>

#include <cctype>
#include <utility>

namespace stridefuzz {
namespace {

std::string utf8_from_utf16(std::string_view bytes, bool big_endian) {
  const auto unit = [&](size_t i) -> uint32_t {
    return static_cast<uint8_t>(bytes[big_endian ? i : i + 1]) << 8 |
           static_cast<uint8_t>(bytes[big_endian ? i + 1 : i]);
  };
  std::string text;
  for (size_t i = 0; i + 1 < bytes.size(); i += 2) {
    uint32_t code = unit(i);
    if (code >> 10 == 0x36 && i + 3 < bytes.size()) {
      i += 2;
      code = 0x10000 + ((code & 0x3ff) << 10) + (unit(i) & 0x3ff);
    }
    const int trailing = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    static constexpr uint8_t kLead[] = {0, 0xc0, 0xe0, 0xf0};
    text += static_cast<char>(kLead[trailing] | code >> (6 * trailing));
    for (int k = trailing - 1; k >= 0; --k) text += static_cast<char>(0x80 | ((code >> (6 * k)) & 0x3f));
  }
  return text;
}

bool is_digit(char c) { return c >= '0' && c <= '9'; }

// Bytes above ASCII are parts of letters, as far as names go.
bool is_letter(char c) { return std::isalpha(static_cast<unsigned char>(c)) != 0 || c == '_' || (c & 0x80) != 0; }

}  // namespace

std::string normalize_text(std::string_view bytes) {
  static constexpr std::pair<std::string_view, std::string_view> kReplacements[] = {
      {"\r\r\n", "\n"}, {"\r\n", "\n"},  {"\r", "\n"},     {"\ufeff", " "}, {"\u200b", " "}, {"\x1a", " "},
      {"\u00a0", " "},  {"\u202f", " "}, {"\u2009", " "},  {"\u3000", " "}, {"\u2212", "-"}, {"\u2013", "-"},
      {"\u2018", "'"},  {"\u2019", "'"}, {"\u201c", "\""}, {"\u201d", "\""}};
  std::string decoded;
  const bool unmarked_utf16 = bytes.size() >= 4 && bytes[0] != 0 && bytes[1] == 0 && bytes[3] == 0;
  if (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff") || unmarked_utf16) {
    decoded = utf8_from_utf16(bytes, bytes[0] == '\xfe');
    bytes = decoded;
  }
  if (bytes.starts_with("\ufeff")) bytes.remove_prefix(3);
  std::string text;
  text.reserve(bytes.size());
  while (!bytes.empty()) {
    std::pair<std::string_view, std::string_view> step{bytes.substr(0, 1), bytes.substr(0, 1)};
    if (bytes[0] < ' ' || bytes[0] > '~') {
      const auto* found = std::find_if(std::begin(kReplacements), std::end(kReplacements),
                                       [&](const auto& entry) { return bytes.starts_with(entry.first); });
      if (found != std::end(kReplacements)) step = *found;
    }
    text += step.second;
    bytes.remove_prefix(step.first.size());
  }
  return text;
}

Token Lexer::peek_second() const { return Lexer(*this).scan(); }

Token Lexer::take() { return std::exchange(next_, scan()); }

bool Lexer::take_if(std::string_view symbol) {
  if (!next_.is(symbol)) return false;
  take();
  return true;
}

void Lexer::expect(std::string_view symbol, std::string_view where) {
  if (!take_if(symbol)) fail(fmt::format("'{}' {}", symbol, where));
}

std::string_view Lexer::take_rest_of_line() {
  std::string_view rest = text_.substr(position_, text_.find('\n', position_) - position_);
  advance(rest.size());
  take();
  rest.remove_prefix(std::min(rest.find_first_not_of(" \t"), rest.size()));
  return rest.substr(0, rest.find_last_not_of(" \t") + 1);
}

void Lexer::fail(std::string_view expected) const {
  std::string found = fmt::format("{:?}", next_.text.substr(0, 40));
  if (next_.type == Token::LineEnd) found = "the end of the line";
  if (next_.type == Token::End) found = "the end of the file";
  throw CaseError(next_.place, fmt::format("expected {}, but found {}", expected, found));
}

void Lexer::advance(size_t count) {
  for (; count > 0; --count, ++position_) {
    if (at(0) == '\n') {
      place_ = {place_.line + 1, 1};
    } else if ((at(0) & 0xc0) != 0x80) {
      ++place_.column;
    }
  }
}

void Lexer::skip_blanks() {
  for (;;) {
    if (at(0) == '#') {
      advance(std::min(text_.find('\n', position_), text_.size()) - position_);
    } else if (at(0) == '\\' && at(1) == '\n') {
      advance(2);
    } else if (at(0) == ' ' || at(0) == '\t' || at(0) == '\f' || (at(0) == '\n' && depth_ > 0)) {
      advance(1);
    } else {
      return;
    }
  }
}

size_t Lexer::word_length(bool number) const {
  size_t length = 1;
  for (;;) {
    const char c = at(length);
    const bool exponent_sign = number && (c == '+' || c == '-') && (at(length - 1) | 0x20) == 'e';
    if (!number && c == ':' && at(length + 1) == ':') {
      length += 2;
    } else if (is_letter(c) || is_digit(c) || c == '.' || exponent_sign) {
      ++length;
    } else {
      return length;
    }
  }
}

Token Lexer::scan() {
  skip_blanks();
  Token token{Token::Symbol, {}, place_};
  const char first = at(0);
  size_t length = 1;
  if (position_ >= text_.size()) return {Token::End, {}, place_};
  if (first == '\n' || first == ';') {
    token.type = Token::LineEnd;
  } else if (is_digit(first) || (first == '.' && is_digit(at(1)))) {
    token.type = Token::Number;
    length = word_length(true);
  } else if (is_letter(first)) {
    token.type = Token::Name;
    length = word_length(false);
  } else if (first == '"' || first == '\'') {
    while (at(length) != first && at(length) != '\n' && at(length) != '\0')
      length += at(length) == '\\' && (at(length + 1) == first || at(length + 1) == '\\') ? 2 : 1;
    if (at(length++) != first) throw CaseError(place_, "expected a closing quote on this line");
    token.type = Token::Text;
  } else if (first == '*' && at(1) == '*') {
    length = 2;
  } else if (first == '(' || first == '[') {
    ++depth_;
  } else if ((first == ')' || first == ']') && depth_ > 0) {
    --depth_;
  }
  token.text = text_.substr(position_, length);
  advance(length);
  return token;
}

}  // namespace stridefuzz
