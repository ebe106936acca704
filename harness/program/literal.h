// An argument as it is written, before an op's parameter gives it a type.
#pragma once

#include <vector>

#include "harness/program/lexer.h"

namespace stridefuzz {

struct Literal {
  enum Type : uint8_t { Number, Word, List };
  Type type = Word;
  Place place;
  Scalar number;
  std::string_view word;  // without `torch.` or quotes
  std::vector<Literal> items;
  std::string_view quoted;  // with its quotes, if it had any
};

// A number (with + - * ** as in `2**63 - 1`), a word, `?`, or a list or tuple of those.
Literal parse_literal(Lexer& lexer);

}  // namespace stridefuzz
