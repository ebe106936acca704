#include "harness/program/binding.h"

#include <fmt/format.h>

#include "harness/program/op_table.h"
#include "harness/program/spelling.h"

namespace stridefuzz {
namespace {

std::optional<bool> as_bool(const Literal& literal) {
  if (literal.word == "True" || literal.word == "true" || literal.word == "TRUE") return true;
  if (literal.word == "False" || literal.word == "false" || literal.word == "FALSE") return false;
  return std::nullopt;
}

class Converter {
 public:
  Converter(std::string_view what, const Variables& variables) : what_(what), variables_(variables) {}

  Arg convert(const Literal& literal, Role role) const {
    switch (type_of(role)) {
      case ArgType::Ref: return ref(literal, role == Role::Storage);
      case ArgType::Refs: return refs(literal, role == Role::OptionalTensors);
      case ArgType::Text: return text(literal);
      case ArgType::None: fail(literal, "None");
      case ArgType::Int: return integer(literal, "an integer");
      case ArgType::Ints: return integers(literal, role);
      case ArgType::Scalar: return scalar(literal);
      case ArgType::Scalars: return scalars(literal);
      case ArgType::Bool: return found(as_bool(literal), literal, "True or False");
      case ArgType::DType: return found(dtype_named(literal.word), literal, "a dtype such as float32");
      case ArgType::MemoryFormat:
        return found(enum_named<MemoryFormat>(kMemoryFormatNames, literal.word), literal,
                     "a memory format such as channels_last");
      default: return found(literal.word == "cpu" ? std::optional(Device{}) : std::nullopt, literal, "the device cpu");
    }
  }

 private:
  [[noreturn]] void fail(const Literal& literal, std::string_view expected) const {
    std::string message = fmt::format("expected {} for {}", expected, what_);
    if (literal.type == Literal::Word) message += fmt::format(", but found '{}'", literal.word);
    throw CaseError(literal.place, message);
  }

  template <typename T>
  T found(std::optional<T> value, const Literal& literal, std::string_view expected) const {
    if (!value) fail(literal, expected);
    return *value;
  }

  Ref ref(const Literal& literal, bool storage_allowed) const {
    if (literal.type != Literal::Word) fail(literal, storage_allowed ? "a storage" : "a tensor");
    const Variable& variable = look_up(variables_, literal.word, literal.place);
    if (variable.holds != Returns::Tensor && !(storage_allowed && variable.holds == Returns::Storage)) {
      fail(literal, "a tensor");
    }
    return variable.ref;
  }

  std::string text(const Literal& literal) const {
    if (literal.quoted.empty()) fail(literal, "a text in quotes");
    std::string read;
    for (size_t i = 1; i + 1 < literal.quoted.size(); ++i) {
      const bool is_escaped = literal.quoted[i] == '\\';
      const char c = literal.quoted[is_escaped ? ++i : i];
      read += is_escaped && c == 'n' ? '\n' : c;
    }
    return read;
  }

  Refs refs(const Literal& literal, bool none_allowed) const {
    if (literal.type != Literal::List) fail(literal, "a list of tensors");
    Refs list;
    for (const Literal& item : literal.items)
      list.push_back(none_allowed && item.word == "None" ? kNoTensor : ref(item, false));
    return list;
  }

  int64_t integer(const Literal& literal, std::string_view expected) const {
    if (literal.type != Literal::Number || literal.number.category != Category::Integer) fail(literal, expected);
    return literal.number.integer;
  }

  // A bare integer is a list of one, as in `flip(x, 0)`.
  Ints integers(const Literal& literal, Role role) const {
    if (literal.type != Literal::List) return {integer(literal, "a list of integers")};
    const bool by_dim = role != Role::Pieces && role != Role::Cuts && role != Role::AnyIntegers;
    const int64_t most = (role == Role::Padding ? 2 : 1) * (by_dim ? kMaxRank : Budget{}.results);
    if (std::ssize(literal.items) > most) {
      fail(literal, by_dim ? fmt::format("at most {} dims", kMaxRank) : fmt::format("at most {} pieces", most));
    }
    Ints list;
    for (const Literal& item : literal.items) list.push_back(integer(item, "integers"));
    return list;
  }

  Scalar scalar(const Literal& literal) const {
    if (literal.type == Literal::Number) return literal.number;
    return Scalar::of_bool(found(as_bool(literal), literal, "a number"));
  }

  // Nested lists are read in row-major order.
  Scalars scalars(const Literal& literal) const {
    if (literal.type != Literal::List) return {scalar(literal)};
    Scalars list;
    for (const Literal& item : literal.items) {
      const Scalars part = scalars(item);
      list.insert(list.end(), part.begin(), part.end());
    }
    return list;
  }

  std::string_view what_;
  const Variables& variables_;
};

size_t position_of(const Op& op, const WrittenArg& arg) {
  std::vector<std::string_view> names;
  names.reserve(op.params.size());
  for (const Param& param : op.params) names.push_back(param.name);
  // People carry ATen's words over to `input`, and the other way round.
  static constexpr std::pair<std::string_view, std::string_view> kSynonyms[] = {
      {"size", "sizes"}, {"stride", "strides"}, {"storage_offset", "offset"}, {"dimension", "dim"}, {"self", "input"}};
  std::optional<size_t> position = enum_named<size_t>(names, arg.keyword);
  for (const auto& [one, other] : kSynonyms) {
    if (!position && (arg.keyword == one || arg.keyword == other)) {
      position = enum_named<size_t>(names, arg.keyword == one ? other : one);
    }
  }
  if (position) return *position;
  throw CaseError(arg.place,
                  fmt::format("{} has no argument '{}'{}", op.name, arg.keyword, suggestion(arg.keyword, names)));
}

// `taken` counts the arguments that suited the op.
Call bind_overload(const Op& op, Place place, std::span<const WrittenArg> args, const Variables& variables,
                   size_t& taken) {
  std::vector<std::optional<Arg>> bound(op.params.size());
  bool after_keyword = false;
  for (const WrittenArg& arg : args) {
    const bool positional = arg.keyword.empty();
    if (positional && after_keyword) throw CaseError(arg.place, "expected name=value after a keyword argument");
    after_keyword = !positional;
    const size_t position = positional ? taken : position_of(op, arg);
    if (position >= bound.size()) {
      throw CaseError(arg.place, fmt::format("expected at most {} arguments for {}", bound.size(), op.name));
    }
    const Param& param = op.params[position];
    const std::string what = fmt::format("'{}' of {}", param.name, op.name);
    if (positional && param.keyword_only && !op.is_declaration()) {
      throw CaseError(arg.place, fmt::format("expected {}=... for {}, which is passed by keyword", param.name, what));
    }
    if (bound[position]) throw CaseError(arg.place, what + " is given twice");
    bound[position] =
        arg.value.word == "None" && param.is_optional() && (param.role != Role::Text || arg.value.quoted.empty())
            ? None{}
            : convert(arg.value, param.role, what, variables);
    ++taken;
  }
  Call call{&op, {}};
  for (size_t i = 0; i < bound.size(); ++i) {
    const std::optional<Arg>& value = bound[i] ? bound[i] : op.params[i].fallback;
    if (!value) throw CaseError(place, fmt::format("expected the argument '{}' for {}", op.params[i].name, op.name));
    call.args.push_back(*value);
  }
  return call;
}

// A bare integer may stand for a list, but only where no overload takes the integer itself.
bool needed_no_wrapping(const Call& call, std::span<const WrittenArg> args) {
  for (size_t i = 0; i < args.size(); ++i) {
    const size_t position = args[i].keyword.empty() ? i : position_of(*call.op, args[i]);
    if (type_of(call.args[position]) == ArgType::Ints && args[i].value.type != Literal::List) return false;
  }
  return true;
}

}  // namespace

const Variable& look_up(const Variables& variables, std::string_view name, Place place) {
  const auto found = variables.find(name);
  if (found != variables.end()) return found->second;
  std::vector<std::string_view> names;
  for (const auto& entry : variables) names.push_back(entry.first);
  throw CaseError(place,
                  fmt::format("expected a name from an earlier line, but found '{}'{}", name, suggestion(name, names)));
}

Arg convert(const Literal& literal, Role role, std::string_view what, const Variables& variables) {
  return Converter(what, variables).convert(literal, role);
}

Call bind_call(const Token& op_name, std::span<const WrittenArg> args, const Variables& variables,
               std::span<const Op* const> declared) {
  std::optional<CaseError> complaint;
  const auto bind_any = [&](const std::vector<const Op*>& overloads) {
    const bool complains = !complaint;
    std::optional<Call> fallback;
    size_t most_taken = 0;
    for (const Op* op : overloads) {
      size_t taken = 0;
      try {
        Call call = bind_overload(*op, op_name.place, args, variables, taken);
        if (needed_no_wrapping(call, args)) return std::optional(std::move(call));
        if (!fallback) fallback = std::move(call);
      } catch (const CaseError& error) {
        if (complains && (op == overloads.front() || taken > most_taken)) complaint = error;
        most_taken = std::max(most_taken, taken);
      }
    }
    return fallback;
  };
  std::optional<Call> call = bind_any(ruled_ops_named(op_name.text));
  if (!call) call = bind_any(named_among(declared, op_name.text));
  if (!call) call = bind_any(named_among(unruled_ops(), op_name.text));
  if (!call) throw complaint.value_or(CaseError(op_name.place, unknown_op_message(op_name.text)));
  return *call;
}

}  // namespace stridefuzz
