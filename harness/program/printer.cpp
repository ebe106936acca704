#include "harness/program/printer.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <map>
#include <set>

#include "harness/program/op_table.h"
#include "harness/program/spelling.h"

namespace stridefuzz {
namespace {

std::string float_text(double value) {
  if (std::isnan(value)) return "?";
  const std::string text = fmt::format("{}", value);
  return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
}

template <typename List, typename Spell>
std::string list_text(const List& list, Spell spell) {
  std::string text;
  for (const auto& item : list) text += (text.empty() ? "" : ", ") + spell(item);
  return "[" + text + "]";
}

// The overload is spelt out only where the op has several.
std::string op_text(const Op& op) {
  if (op.has_rule() && ruled_ops_named(op.base_name()).size() == 1) return std::string(op.base_name());
  return op.name == op.base_name() ? op.name + ".default" : op.name;
}

// Python reads it alike.
std::string quoted_text(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\' || c == '\n') quoted += '\\';
    quoted += c == '\n' ? 'n' : c;
  }
  return quoted + '"';
}

// With its schemas, a case can be read where its ops are unknown.
std::string settings_text(const Program& program) {
  std::string text = program.threads == 1 ? "" : fmt::format("threads: {}\n", program.threads);
  for (const auto& [key, value] : program.usage) text += fmt::format("{}: {}\n", key, value);
  std::set<const Op*> declared;
  for (const Call& call : program.calls) {
    if (!call.op->has_rule() && declared.insert(call.op).second)
      text += fmt::format("schema: {}\n", schema_of(*call.op).schema);
  }
  return text;
}

std::string labels_text(const Labels& labels) {
  std::string text;
  for (const auto& [key, member] : kLabelKeys) {
    std::string value = labels.*member;
    std::replace_if(value.begin(), value.end(), [](char c) { return c >= 0 && c < ' '; }, ' ');
    value.erase(0, value.find_first_not_of(' ')).erase(value.find_last_not_of(' ') + 1);
    if (!value.empty()) text += fmt::format("{}: {}\n", key, value);
  }
  return text.empty() ? text : text + "\n";
}

std::string refusal_text(const Expectation& expectation) {
  const auto* error = std::get_if<int64_t>(&expectation.value);
  return error == nullptr ? "expect refused\n" : fmt::format("expect refused: {}\n", kErrorClassNames[*error]);
}

std::string expectations_text(const Case& printed, const Names& names) {
  std::string text;
  std::optional<Ref> subject;
  for (const Expectation& expectation : printed.expectations) {
    if (expectation.field == Field::Refused) continue;
    if (subject != expectation.subject)
      text += fmt::format("{}expect {}:", subject ? "\n" : "", names.at(expectation.subject));
    subject = expectation.subject;
    text +=
        fmt::format(" {}={}", kFieldNames[static_cast<size_t>(expectation.field)], to_text(expectation.value, names));
  }
  return subject ? text + "\n" : text;
}

}  // namespace

Names names_for(const Case& printed) {
  const Program& program = printed.program;
  std::set<Ref> needed(program.returned.begin(), program.returned.end());
  const auto need = [&](Ref ref) { needed.insert(ref); };
  for (const auto& entry : printed.names) need(entry.first);
  for (const Call& call : program.calls) for_each_operand(call, need);
  for (const Expectation& expectation : printed.expectations) {
    if (expectation.field != Field::Refused) need(expectation.subject);
    for_each_ref(expectation.value, need);
  }
  Names names;
  std::set<std::string> taken;
  for (const Ref ref : needed) {
    const Op* op = program.calls[ref.call].op;
    std::string stem = op == &storage_op() ? "s" : "y";
    if (op == &input_op()) stem = "x";
    if (printed.names.contains(ref)) stem = printed.names.at(ref);
    std::string name = stem;
    for (int number = 2; !taken.insert(name).second; ++number) name = stem + std::to_string(number);
    names[ref] = name;
  }
  return names;
}

std::string to_text(const Ints& list) {
  return list_text(list, [](int64_t item) { return std::to_string(item); });
}

std::string to_text(const Scalar& scalar) {
  switch (scalar.category) {
    case Category::Bool: return scalar.integer != 0 ? "True" : "False";
    case Category::Integer: return std::to_string(scalar.integer);
    case Category::Floating: return float_text(scalar.re);
    default: return fmt::format("{}{:+}j", scalar.re, scalar.im);
  }
}

std::string to_text(const Layout& layout) {
  return fmt::format("sizes={} strides={} offset={}", to_text(layout.sizes), to_text(layout.strides),
                     layout.storage_offset);
}

std::string to_text(const Arg& arg, const Names& names) {
  switch (type_of(arg)) {
    case ArgType::None: return "None";
    case ArgType::Ref: return names.at(std::get<Ref>(arg));
    case ArgType::Refs:
      return list_text(std::get<Refs>(arg), [&](Ref ref) { return ref == kNoTensor ? "None" : names.at(ref); });
    case ArgType::Int: return std::to_string(std::get<int64_t>(arg));
    case ArgType::Ints: return to_text(std::get<Ints>(arg));
    case ArgType::Scalar: return to_text(std::get<Scalar>(arg));
    case ArgType::Scalars: return list_text(std::get<Scalars>(arg), [](const Scalar& item) { return to_text(item); });
    case ArgType::Bool: return std::get<bool>(arg) ? "True" : "False";
    case ArgType::DType: return std::string(name_of(std::get<DType>(arg)));
    case ArgType::MemoryFormat: return std::string(name_of(std::get<MemoryFormat>(arg)));
    case ArgType::Text: return quoted_text(std::get<std::string>(arg));
    default: return "cpu";
  }
}

Scalar as_scalar(Number number, DType dtype) {
  if (!number.defined) return Scalar::of_float(NAN);
  if (dtype == DType::Bool) return Scalar::of_bool(number.re != 0);
  if (is_complex(dtype)) return Scalar::of_complex(number.re + 0.0, number.im + 0.0);
  const bool whole = std::abs(number.re) < 0x1p53 && number.re == static_cast<double>(static_cast<int64_t>(number.re));
  return whole ? Scalar::of_int(static_cast<int64_t>(number.re)) : Scalar::of_float(number.re);
}

std::string assignment_text(const Call& call, int32_t position, const Names& names) {
  std::vector<std::string> targets;
  for (auto it = names.lower_bound({position, 0}); it != names.end() && it->first.call == position; ++it) {
    targets.resize(it->first.result, "_");
    targets.push_back(it->second);
  }
  if (targets.empty()) return "";
  if (call.op->returns == Returns::Tensors) targets.emplace_back("*_");
  return fmt::format("{} = ", fmt::join(targets, ", "));
}

std::string arguments_text(const Call& call, const std::function<std::string(const Arg&)>& spell) {
  const std::vector<Param>& params = call.op->params;
  const auto is_default = [&](size_t i) { return params[i].fallback == call.args[i]; };
  size_t positional = params.size();
  while (positional > 0 && (params[positional - 1].keyword_only || is_default(positional - 1))) --positional;
  std::vector<std::string> parts;
  for (size_t i = 0; i < params.size(); ++i) {
    if (i < positional) {
      parts.push_back(spell(call.args[i]));
    } else if (!is_default(i)) {
      parts.push_back(fmt::format("{}={}", params[i].name, spell(call.args[i])));
    }
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

std::string print_case(const Case& printed) {
  const Names names = names_for(printed);
  const auto spell = [&](const Arg& arg) { return to_text(arg, names); };
  std::multimap<int32_t, std::string> refusals;
  for (const Expectation& expectation : printed.expectations) {
    if (expectation.field == Field::Refused) refusals.emplace(expectation.subject.call, refusal_text(expectation));
  }
  std::string text =
      fmt::format("stridefuzz {}\n{}{}", kCaseFormat, labels_text(printed.labels), settings_text(printed.program));
  int32_t position = 0;
  for (const Call& call : printed.program.calls) {
    text += fmt::format("{}{}({})\n", assignment_text(call, position, names), op_text(*call.op),
                        arguments_text(call, spell));
    for (auto [it, end] = refusals.equal_range(position++); it != end; ++it) text += it->second;
  }
  if (!printed.program.returned.empty()) {
    const std::string list = spell(printed.program.returned);
    text += fmt::format("return {}\n", printed.program.returns_list ? list : list.substr(1, list.size() - 2));
  }
  return text + expectations_text(printed, names);
}

std::string print_program(const Program& program) { return print_case({program}); }

}  // namespace stridefuzz
