#include "harness/program/parser.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "harness/program/binding.h"
#include "harness/program/op_table.h"
#include "harness/program/spelling.h"
#include "harness/program/usage.h"
#include "reference/model/small_float.h"

namespace stridefuzz {
namespace {

class Parser {
 public:
  explicit Parser(std::string_view text) : lexer_(text) {}

  Case parse() && {
    header();
    while (skip_empty_lines()) {
      statement();
      if (!at_line_end()) lexer_.fail("the end of the line");
    }
    return std::move(case_);
  }

 private:
  bool at_line_end() const { return lexer_.peek().type == Token::LineEnd || lexer_.peek().type == Token::End; }

  bool skip_empty_lines() {
    while (lexer_.peek().type == Token::LineEnd) lexer_.take();
    return lexer_.peek().type != Token::End;
  }

  Token name(std::string_view expected) {
    if (lexer_.peek().type != Token::Name) lexer_.fail(expected);
    return lexer_.take();
  }

  void header() {
    skip_empty_lines();
    if (lexer_.peek().text != "stridefuzz") lexer_.fail(fmt::format("'stridefuzz {}' on the first line", kCaseFormat));
    lexer_.take();
    if (lexer_.peek().type != Token::Number) lexer_.fail("the format's version");
    const Token version = lexer_.take();
    if (version.text != std::to_string(kCaseFormat)) {
      throw CaseError(version.place, fmt::format("expected format {}, but found {}, which may need a newer stridefuzz",
                                                 kCaseFormat, version.text));
    }
    if (!at_line_end()) lexer_.fail("the end of the line");
  }

  void statement() {
    const Token first = name("a statement");
    if (lexer_.peek().is(":")) return label(first);
    if (first.text == "return") return returned();
    if (first.text == "expect") return expectation();
    if (lexer_.peek().is("(")) return call({}, false, first);
    std::vector<Token> targets{first};
    bool unpacks = false;
    while (lexer_.take_if(",")) {
      unpacks = true;
      if (lexer_.peek().is("=")) break;
      if (lexer_.take_if("*")) {
        name("a name after '*'");
        break;
      }
      targets.push_back(name("a name"));
    }
    lexer_.expect("=", "or '(' after a name");
    call(targets, unpacks, name("the name of an op"));
  }

  void schema(Place place) try {
    declared_.push_back(&op_with_schema(lexer_.take_rest_of_line()));
  } catch (const InputError& error) {
    throw CaseError(place, error.what());
  }

  void threads() {
    lexer_.take();
    const Literal count = parse_literal(lexer_);
    if (count.number.integer < 1 || count.number.integer > kMaxThreads)
      throw CaseError(count.place, fmt::format("expected from 1 to {} threads", kMaxThreads));
    case_.program.threads = static_cast<int>(count.number.integer);
  }

  void label(const Token& key) {
    if (key.text == "schema") return schema(key.place);
    if (key.text == "threads") return threads();
    if (setting_named(key.text) != nullptr || is_of_one_target(key.text)) {
      std::string value(lexer_.take_rest_of_line());
      value.erase(std::min(value.find('#'), value.size()));
      std::erase_if(value, [](char c) { return c == '"' || c == '\''; });
      const std::string expected =
          set_setting(case_.program, key.text, value.substr(0, value.find_last_not_of(" \t") + 1));
      if (!expected.empty()) throw CaseError(key.place, fmt::format("{}: expected {}", key.text, expected));
      return;
    }
    std::vector<std::string_view> keys{"schema", "threads"};
    for (const Setting& setting : all_settings()) keys.push_back(setting.key);
    for (const auto& [known, member] : kLabelKeys) {
      keys.push_back(known);
      if (known != key.text) continue;
      std::string& text = case_.labels.*member;
      if (!text.empty()) text += ' ';  // a long text may take several lines
      text += lexer_.take_rest_of_line();
      return;
    }
    throw CaseError(key.place,
                    fmt::format("expected one of {} before ':'{}", fmt::join(keys, ", "), suggestion(key.text, keys)));
  }

  void returned() {
    Program& program = case_.program;
    bool is_sequence = false;
    while (!at_line_end()) {
      const Literal item = parse_literal(lexer_);
      const Arg value = convert(item, item.type == Literal::List ? Role::Joined : Role::Self, "'return'", variables_);
      for_each_ref(value, [&](Ref ref) { program.returned.push_back(ref); });
      const bool goes_on = lexer_.take_if(",");
      is_sequence = is_sequence || goes_on || item.type == Literal::List;
      if (!goes_on) break;
    }
    program.returns_list = is_sequence && program.returned.size() == 1;
  }

  std::vector<WrittenArg> arguments() {
    std::vector<WrittenArg> args;
    lexer_.expect("(", "after the name of an op");
    while (!lexer_.peek().is(")")) {
      WrittenArg& arg = args.emplace_back();
      arg.place = lexer_.peek().place;
      if (lexer_.peek().type == Token::Name && lexer_.peek_second().is("=")) {
        arg.keyword = lexer_.take().text;
        lexer_.take();
      }
      arg.value = parse_literal(lexer_);
      if (!lexer_.take_if(",")) break;
    }
    if (!lexer_.take_if(")")) lexer_.fail("',' or ')'");
    return args;
  }

  void call(const std::vector<Token>& targets, bool unpacks, Token op_name) {
    if (case_.program.calls.size() == kMaxStatements) {
      throw CaseError(op_name.place, fmt::format("expected at most {} calls and declarations", kMaxStatements));
    }
    std::vector<WrittenArg> args = arguments();
    // `x.view([2])` is `view(x, [2])`.
    const std::string_view receiver = op_name.text.substr(0, op_name.text.find('.'));
    if (receiver != op_name.text && variables_.contains(receiver) && ops_named(op_name.text).empty()) {
      args.insert(args.begin(), {{}, op_name.place, {Literal::Word, op_name.place, {}, receiver}});
      op_name.text.remove_prefix(receiver.size() + 1);
    }
    const Ref first = append(case_.program, bind_call(op_name, args, variables_, declared_));
    case_.places.push_back(op_name.place);
    Call& made = case_.program.calls.back();
    if (made.op == &storage_op()) {
      count_bytes(made, op_name.place);
      round_values(made);
    }
    if (!targets.empty()) assign(targets, unpacks, *made.op, first);
  }

  // A decimal means the nearest number of the dtype.
  static void round_values(Call& storage) {
    const DType dtype = std::get<DType>(storage.args[StorageArg::kDType]);
    auto* values = std::get_if<Scalars>(&storage.args[StorageArg::kValues]);
    if (values == nullptr || category(dtype) < Category::Floating) return;
    for (Scalar& value : *values) {
      if (value.category < Category::Floating && rounded(value.integer, dtype) != value.integer)
        value = Scalar::of_float(static_cast<double>(value.integer));
      if (value.category < Category::Floating) continue;
      for (double* part : {&value.re, &value.im}) *part = static_cast<double>(rounded(*part, dtype));
    }
  }

  void count_bytes(const Call& storage, Place place) {
    const int64_t cells = std::max<int64_t>(std::get<int64_t>(storage.args[StorageArg::kCells]), 0);
    declared_bytes_ =
        exact_add(declared_bytes_, exact_mul(cells, itemsize(std::get<DType>(storage.args[StorageArg::kDType]))));
    if (declared_bytes_ == kOverflow || declared_bytes_ > Budget{}.bytes) {
      throw CaseError(place, fmt::format("expected storages of at most {} MiB in all", Budget{}.bytes >> 20));
    }
  }

  void assign(const std::vector<Token>& targets, bool unpacks, const Op& op, Ref ref) {
    const Token& first = targets.front();
    if (op.returns == Returns::Nothing)
      throw CaseError(first.place, fmt::format("expected no name: {} gives nothing", op.name));
    if (unpacks != (op.returns == Returns::Tensors)) {
      throw CaseError(first.place, unpacks ? fmt::format("expected one name: {} gives one result", op.name)
                                           : fmt::format("expected 'a, b = ' or 'a, *_ = ': {} gives a list", op.name));
    }
    for (const Token& target : targets) {
      if (target.text.find_first_of(".:") != std::string_view::npos)
        throw CaseError(target.place, "expected a plain name");
      if (target.text != "_") {
        variables_[std::string(target.text)] = {ref, unpacks ? Returns::Tensor : op.returns};
        case_.names[ref] = target.text;
      }
      ++ref.result;
    }
  }

  void expectation() {
    const Token subject = name("a name or 'refused' after 'expect'");
    if (subject.text == "refused" && !variables_.contains("refused")) return refusal(subject.place);
    const Variable& variable = look_up(variables_, subject.text, subject.place);
    lexer_.expect(":", "after the name");
    do {
      const Token key = name("a property such as sizes=[2]");
      const auto field = enum_named<Field>(std::span(kFieldNames).first(static_cast<size_t>(Field::Refused)), key.text);
      if (!field) {
        throw CaseError(key.place, fmt::format("expected a property, but found '{}'{}", key.text,
                                               suggestion(key.text, kFieldNames)));
      }
      lexer_.expect("=", "after the property");
      const Arg value = convert(parse_literal(lexer_), role_of(*field, variable.holds, key), key.text, variables_);
      case_.expectations.push_back({variable.ref, *field, value, key.place});
      lexer_.take_if(",");
    } while (!at_line_end());
  }

  static Role role_of(Field field, Returns holds, const Token& key) {
    static constexpr Role kRoles[] = {Role::Sizes,   Role::Strides, Role::Offset, Role::DType,
                                      Role::Storage, Role::Values,  Role::Bytes};
    const bool is_answer = holds >= Returns::Int;
    if (is_answer != (field == Field::Answer) || (holds == Returns::Storage && field < Field::DType)) {
      throw CaseError(key.place, fmt::format("expected a property that this name has, but found '{}'", key.text));
    }
    if (!is_answer) return kRoles[static_cast<size_t>(field)];
    if (holds == Returns::Int) return Role::Count;
    return holds == Returns::Bool ? Role::Flag : Role::MemoryFormat;
  }

  void refusal(Place place) {
    if (case_.program.calls.empty()) throw CaseError(place, "expected a call before 'expect refused'");
    Arg error = None{};
    if (lexer_.take_if(":")) {
      const auto named = enum_named<int64_t>(kErrorClassNames, lexer_.peek().text);
      if (!named) lexer_.fail(fmt::format("one of {}", fmt::join(kErrorClassNames, ", ")));
      lexer_.take();
      error = *named;
    }
    case_.expectations.push_back(
        {{static_cast<int32_t>(case_.program.calls.size() - 1), 0}, Field::Refused, error, place});
  }

  Lexer lexer_;
  Case case_;
  Variables variables_;
  int64_t declared_bytes_ = 0;
  std::vector<const Op*> declared_;
};

}  // namespace

Case parse_case(std::string_view bytes) {
  if (bytes.size() > kMaxCaseBytes)
    throw CaseError({}, fmt::format("expected a case of at most {} MiB", kMaxCaseBytes >> 20));
  const std::string text = normalize_text(bytes);
  return Parser(text).parse();
}

}  // namespace stridefuzz
