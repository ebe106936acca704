// Splits the text of a case into tokens.
#pragma once

#include <string>
#include <string_view>

#include "harness/program/case.h"

namespace stridefuzz {

// UTF-8 with \n line ends, whatever the editor saved: a BOM, UTF-16, CRLF, CR, or a word processor's spaces,
// quotes and dashes.
std::string normalize_text(std::string_view bytes);

struct Token {
  enum Type : uint8_t { Name, Number, Text, Symbol, LineEnd, End };
  Type type = End;
  std::string_view text;
  Place place;

  bool is(std::string_view symbol) const { return type == Symbol && text == symbol; }
};

// Inside brackets a line may go on. A name may hold dots: `aten.slice.Tensor` is one token.
class Lexer {
 public:
  // The text must be normalized and outlive the lexer.
  explicit Lexer(std::string_view text) : text_(text) { take(); }

  const Token& peek() const { return next_; }
  Token peek_second() const;
  Token take();

  bool take_if(std::string_view symbol);
  void expect(std::string_view symbol, std::string_view where);

  // The text after the next token, up to the end of its line.
  std::string_view take_rest_of_line();

  // Throws "expected ..., but found ..." for the next token.
  [[noreturn]] void fail(std::string_view expected) const;

 private:
  Token scan();
  void skip_blanks();
  void advance(size_t count);
  char at(size_t ahead) const { return position_ + ahead < text_.size() ? text_[position_ + ahead] : '\0'; }
  size_t word_length(bool number) const;

  std::string_view text_;
  size_t position_ = 0;
  Place place_;
  int depth_ = 0;
  Token next_;
};

}  // namespace stridefuzz
