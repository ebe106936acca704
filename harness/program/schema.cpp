#include "harness/program/schema.h"

#include <fmt/format.h>

#include <charconv>

#include "harness/program/binding.h"
#include "harness/program/spelling.h"

namespace stridefuzz {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  return text.substr(0, text.find_last_not_of(' ') + 1);
}

// The first `sought` outside brackets and quotes.
size_t find_outermost(std::string_view text, char sought) {
  int depth = 0;
  char quote = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (quote != 0) {
      if (c == quote) quote = 0;
      if (c == '\\') ++i;
    } else if (c == sought && depth == 0) {
      return i;
    } else if (c == '"' || c == '\'') {
      quote = c;
    } else {
      depth += static_cast<int>(c == '(' || c == '[') - static_cast<int>(c == ')' || c == ']');
    }
  }
  return kNowhere;
}

// "Tensor(a!)[] out=[]"
struct Formal {
  std::string type;  // without its alias set and its length
  std::string_view name;
  std::string_view fallback;
  int64_t length = 0;
  bool aliases = false;
  bool written = false;
  bool nullable = false;
};

Formal read_formal(std::string_view text) {
  Formal formal;
  if (const size_t equals = find_outermost(text, '='); equals != kNowhere) {
    formal.fallback = trimmed(text.substr(equals + 1));
    text = trimmed(text.substr(0, equals));
  }
  const size_t space = std::min(find_outermost(text, ' '), text.size());
  formal.name = trimmed(text.substr(space));
  for (std::string_view rest = text.substr(0, space); !rest.empty();) {
    const size_t end = rest.front() == '(' ? rest.find(')') : 0;
    if (end != 0) {
      formal.aliases = true;
      formal.written = formal.written || rest.substr(0, end).find('!') != kNowhere;
    } else if (formal.type.ends_with('[') && rest.front() != ']') {
      formal.length = std::clamp<int64_t>((formal.length * 10) + (rest.front() - '0'), 0, kMaxRank);
    } else {
      formal.type += rest.front();
    }
    rest.remove_prefix(std::min(end, rest.size() - 1) + 1);
  }
  formal.nullable = formal.type.ends_with('?');
  if (formal.nullable) formal.type.pop_back();
  if (formal.type.starts_with("Sym")) formal.type.replace(0, 4, 1, static_cast<char>(formal.type[3] | 0x20));
  return formal;
}

std::vector<Formal> read_formals(std::string_view text) {
  std::vector<Formal> formals;
  while (!trimmed(text).empty()) {
    const size_t comma = std::min(find_outermost(text, ','), text.size());
    formals.push_back(read_formal(trimmed(text.substr(0, comma))));
    text.remove_prefix(std::min(comma + 1, text.size()));
  }
  return formals;
}

Role role_for(std::string_view type) {
  static constexpr std::pair<std::string_view, Role> kRoles[] = {{"Tensor", Role::AnyTensor},
                                                                 {"Tensor[]", Role::AnyTensors},
                                                                 {"Tensor?[]", Role::OptionalTensors},
                                                                 {"int", Role::AnyInteger},
                                                                 {"int[]", Role::AnyIntegers},
                                                                 {"float", Role::Real},
                                                                 {"float[]", Role::Reals},
                                                                 {"Scalar", Role::Value},
                                                                 {"Scalar[]", Role::Values},
                                                                 {"bool", Role::Flag},
                                                                 {"bool[]", Role::Flags},
                                                                 {"str", Role::Text},
                                                                 {"ScalarType", Role::DType},
                                                                 {"MemoryFormat", Role::MemoryFormat},
                                                                 {"Device", Role::Device}};
  const auto* found = std::ranges::find(kRoles, type, &std::pair<std::string_view, Role>::first);
  return found != std::end(kRoles) ? found->second : Role::Omitted;
}

// Schemas give the defaults of enumerations as numbers.
std::optional<Arg> enumerator(Role role, int number) {
  static constexpr std::string_view kScalarTypes[] = {"uint8", "int8",      "int16",      "int32",
                                                      "int64", "float16",   "float32",    "float64",
                                                      "",      "complex64", "complex128", "bool"};
  if (role == Role::MemoryFormat && number >= 0 && number < std::ssize(kMemoryFormatNames))
    return static_cast<MemoryFormat>(number);
  if (role == Role::DType && number >= 0 && number < std::ssize(kScalarTypes)) return dtype_named(kScalarTypes[number]);
  return std::nullopt;
}

// Nothing for a default that a case cannot spell, which makes the argument one that must be given.
std::optional<Arg> default_of(const Formal& formal, Role role) {
  const std::string_view text = formal.fallback;
  if (text.empty()) return std::nullopt;
  if (text == "None" || role == Role::Omitted) return None{};
  int number = 0;
  const bool is_number = std::from_chars(text.begin(), text.end(), number).ptr == text.end();
  if (is_number && (role == Role::DType || role == Role::MemoryFormat)) return enumerator(role, number);
  if (is_number && role == Role::AnyIntegers) return Ints::filled(std::max<int64_t>(formal.length, 1), number);
  try {
    Lexer lexer(text);
    return convert(parse_literal(lexer), role, formal.name, {});
  } catch (const CaseError&) {
    return std::nullopt;
  }
}

void read_results(std::string_view text, Schema& schema, Op& op) {
  const bool is_tuple = text.starts_with('(') && text.ends_with(')');
  const std::vector<Formal> results = read_formals(is_tuple ? text.substr(1, text.size() - 2) : text);
  for (const Formal& result : results) {
    const Role role = role_for(result.type);
    schema.is_view = schema.is_view || (result.aliases && !result.written);
    schema.returns_only_tensors =
        schema.returns_only_tensors && type_of(role) <= ArgType::Refs && role != Role::Omitted;
    if (role == Role::Omitted || type_of(role) > ArgType::Bool) schema.unknown_type = result.type;
  }
  schema.returns_written = !results.empty() && std::ranges::all_of(results, &Formal::written);
  op.returns = results.size() == 1 && !results[0].type.ends_with(']') ? Returns::Tensor : Returns::Tensors;
  if (results.empty()) op.returns = Returns::Nothing;
}

}  // namespace

bool Schema::has_tag(std::string_view tag) const { return std::ranges::find(tags, tag) != tags.end(); }

std::optional<double> Schema::number_in_tag(std::string_view start) const {
  const auto found = std::ranges::find_if(tags, [&](const std::string& tag) { return tag.starts_with(start); });
  return found == tags.end() ? std::nullopt : std::optional(std::stod(found->substr(start.size())));
}

std::string op_name_in(std::string_view schema) {
  constexpr std::string_view kAten = "aten::";
  schema = trimmed(schema.substr(0, schema.find('(')));
  return std::string(schema.starts_with(kAten) ? schema.substr(kAten.size()) : schema);
}

Op read_schema(Schema& schema) {
  const std::string_view text = schema.schema;
  const size_t open = text.find('(');
  const size_t length = open == kNowhere ? kNowhere : find_outermost(text.substr(open + 1), ')');
  const std::string_view rest = length == kNowhere ? "" : trimmed(text.substr(open + length + 2));
  Op op{.name = op_name_in(text), .family = Family::Unruled};
  // The name ends up in scripts and in the names of files.
  const auto is_plain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '.' || c == ':'; };
  if (!rest.starts_with("->") || op.name.empty() || !std::ranges::all_of(op.name, is_plain))
    throw InputError("expected a schema such as mylib::scale(Tensor x, float by) -> Tensor");

  bool keyword_only = false;
  for (const Formal& formal : read_formals(text.substr(open + 1, length))) {
    if (formal.type == "*") {
      keyword_only = true;
      continue;
    }
    if (!std::ranges::all_of(formal.name, is_plain)) throw InputError("expected plain names for a schema's arguments");
    Role role = role_for(formal.type);
    if (role == Role::Omitted && !formal.nullable && formal.fallback.empty()) schema.unknown_type = formal.type;
    if (role == Role::AnyTensor && formal.written && (keyword_only || formal.name == "out")) role = Role::Out;
    op.params.push_back({formal.name, role, default_of(formal, role), keyword_only,
                         formal.written && type_of(role) <= ArgType::Refs, formal.nullable});
    schema.list_lengths.push_back(formal.length);
  }
  read_results(trimmed(rest.substr(2)), schema, op);
  return op;
}

}  // namespace stridefuzz
