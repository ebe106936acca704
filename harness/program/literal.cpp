#include "harness/program/literal.h"

#include <fmt/format.h>

#include <cmath>
#include <cstdlib>
#include <utility>

namespace stridefuzz {
namespace {

constexpr int kMaxNesting = 80;

// Wide enough for 2**63 on the way to 2**63 - 1.
using Wide = __int128;
constexpr Wide kWideLimit = Wide{1} << 100;

struct Term {
  Category category = Category::Integer;
  Wide integer = 0;
  double re = 0;
  double im = 0;

  double real() const { return category == Category::Integer ? static_cast<double>(integer) : re; }
};

class LiteralParser {
 public:
  explicit LiteralParser(Lexer& lexer) : lexer_(lexer) {}

  Literal literal(int depth) {
    const Token& next = lexer_.peek();
    if (depth > kMaxNesting) lexer_.fail("brackets nested less deeply");
    if (next.is("[") || next.is("(")) return list(depth);
    if (next.type == Token::Number || next.is("-") || next.is("+") || is_special_float(next)) return number();
    if (next.is("?")) return {Literal::Number, lexer_.take().place, Scalar::of_float(NAN)};
    if (next.type != Token::Name && next.type != Token::Text) lexer_.fail("a name, a number or a list");
    const Token token = lexer_.take();
    std::string_view word = token.type == Token::Text ? token.text.substr(1, token.text.size() - 2) : token.text;
    if (word.starts_with("torch.")) word.remove_prefix(6);
    if (word == "Size" && lexer_.peek().is("(")) return list(depth);
    return {Literal::Word, token.place, {}, word, {}, token.type == Token::Text ? token.text : ""};
  }

 private:
  static bool is_special_float(const Token& token) {
    return token.type == Token::Name && (token.text == "inf" || token.text == "nan");
  }

  Literal list(int depth) {
    const Token open = lexer_.take();
    const std::string_view close = open.is("[") ? "]" : ")";
    Literal result{Literal::List, open.place};
    bool comma = true;
    while (comma && !lexer_.peek().is(close)) {
      result.items.push_back(literal(depth + 1));
      comma = lexer_.take_if(",");
    }
    if (!lexer_.take_if(close)) lexer_.fail(fmt::format("',' or '{}'", close));
    const bool only_grouped = open.is("(") && result.items.size() == 1 && !comma;
    return only_grouped ? std::move(result.items[0]) : std::move(result);
  }

  Literal number() {
    place_ = lexer_.peek().place;
    Term total = product();
    while (lexer_.peek().is("+") || lexer_.peek().is("-")) {
      const Term next = product();
      total = {std::max(total.category, next.category), checked(total.integer + next.integer),
               total.real() + next.real(), total.im + next.im};
    }
    // A complex number prints as a sum, which can spell neither an imaginary infinity nor a negative zero.
    if (!std::isfinite(total.im)) throw CaseError(place_, "expected a finite imaginary part");
    total.im += 0.0;
    if (total.category != Category::Integer) return {Literal::Number, place_, {total.category, 0, total.re, total.im}};
    if (total.integer < kInt64Min || total.integer > kInt64Max) too_large();
    return {Literal::Number, place_, Scalar::of_int(static_cast<int64_t>(total.integer))};
  }

  Term product() {
    const bool negative = lexer_.take_if("-");
    if (!negative) lexer_.take_if("+");
    Term term = power();
    while (term.category == Category::Integer && lexer_.take_if("*"))
      term.integer = times(term.integer, whole(power()));
    if (!negative) return term;
    return term.category == Category::Complex ? Term{term.category, 0, 0, -term.im}
                                              : Term{term.category, -term.integer, -term.re};
  }

  Term power() {
    Term term = atom();
    if (term.category != Category::Integer || !lexer_.take_if("**")) return term;
    const Wide base = std::exchange(term.integer, 1);
    const Wide exponent = whole(atom());
    for (Wide i = 0; i < std::min<Wide>(exponent, 128); ++i) term.integer = times(term.integer, base);
    return term;
  }

  Term atom() {
    if (lexer_.peek().type != Token::Number && !is_special_float(lexer_.peek())) lexer_.fail("a number");
    std::string digits(lexer_.peek().text);
    std::erase(digits, '_');
    Term term;
    if (digits.find_first_not_of("0123456789") == std::string::npos) {
      for (const char digit : digits) term.integer = checked((term.integer * 10) + (digit - '0'));
    } else {
      char* rest = nullptr;
      const double value = std::strtod(digits.c_str(), &rest);
      const bool imaginary = std::string_view(rest) == "j";
      if ((*rest != '\0' && !imaginary) || digits.find_first_of("xX") != std::string::npos)
        lexer_.fail("a decimal number");
      term = imaginary ? Term{Category::Complex, 0, 0, value} : Term{Category::Floating, 0, value};
    }
    lexer_.take();
    return term;
  }

  Wide whole(const Term& term) const {
    if (term.category != Category::Integer) throw CaseError(place_, "expected integers on both sides of * and **");
    return term.integer;
  }
  Wide times(Wide a, Wide b) const {
    if (b != 0 && a > kWideLimit / b) too_large();
    return a * b;
  }
  Wide checked(Wide value) const {
    if (value > kWideLimit || value < -kWideLimit) too_large();
    return value;
  }
  [[noreturn]] void too_large() const { throw CaseError(place_, "expected an integer from -2**63 to 2**63 - 1"); }

  Lexer& lexer_;
  Place place_;
};

}  // namespace

Literal parse_literal(Lexer& lexer) { return LiteralParser(lexer).literal(0); }

}  // namespace stridefuzz
