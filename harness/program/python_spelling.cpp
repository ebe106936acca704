#include "harness/program/python_spelling.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <utility>

#include "harness/program/usage.h"

namespace stridefuzz {
namespace {

bool is_among(std::string_view word, std::string_view words) {
  return fmt::format(" {} ", words).find(fmt::format(" {} ", word)) != std::string::npos;
}

constexpr std::string_view kMethods =
    "add add_ adjoint as_strided as_strided_ broadcast_to chunk clone conj contiguous copy_ copysign copysign_ detach "
    "detach_ diagonal dsplit eq eq_ expand expand_as fill_ flatten flip hsplit is_set_to moveaxis movedim mul mul_ "
    "narrow "
    "neg neg_ new_empty_strided numel permute positive ravel repeat reshape reshape_as resize_ resize_as_ resolve_conj "
    "resolve_neg roll select set_ split split_with_sizes squeeze squeeze_ sub sub_ swapaxes swapaxes_ swapdims "
    "swapdims_ t t_ "
    "tensor_split transpose transpose_ unbind unflatten unfold unsqueeze unsqueeze_ view view_as vsplit zero_";
constexpr std::string_view kFunctions =
    "add cat constant_pad_nd copysign empty empty_like empty_permuted empty_strided eq full_like imag mul neg "
    "ones_like "
    "real stack sub threshold threshold_ view_as_complex view_as_real where zeros_like";

std::string python_arg(const Arg& arg, const Names& names, const std::string& device) {
  if (const auto* scalar = std::get_if<Scalar>(&arg)) return python_number(*scalar);
  if (const auto* scalars = std::get_if<Scalars>(&arg)) {
    std::vector<std::string> items;
    for (const Scalar& item : *scalars) items.push_back(python_number(item));
    return fmt::format("[{}]", fmt::join(items, ", "));
  }
  if (type_of(arg) == ArgType::Device) return device;
  return (type_of(arg) == ArgType::DType || type_of(arg) == ArgType::MemoryFormat ? "torch." : "") +
         to_text(arg, names);
}

std::string python_sizes(const Ints& list, const std::map<int64_t, std::string>& spelt) {
  std::vector<std::string> items;
  for (const int64_t size : list) items.push_back(spelt.contains(size) ? spelt.at(size) : std::to_string(size));
  return fmt::format("[{}]", fmt::join(items, ", "));
}

// A model takes its sizes from its inputs, which keeps them dynamic. Gives the statements that read them.
std::string read_sizes(const Program& program, const Names& names, Spelling& spelling) {
  std::string statements;
  for (int32_t i = 0; std::cmp_less(i, program.calls.size()); ++i) {
    const Ints sizes = program.calls[i].op == &input_op() ? input_layout(program.calls[i]).sizes : Ints{};
    for (size_t d = 0; d < sizes.size(); ++d) {
      if (sizes[d] > 1 && spelling.sizes.try_emplace(sizes[d], fmt::format("size{}", sizes[d])).second)
        statements += fmt::format("    size{} = {}.size({})\n", sizes[d], names.at({i, 0}), d);
    }
  }
  return statements;
}

// x[:, 1:5:2]
std::optional<std::string> indexing(const Call& call, const Names& names) {
  const int64_t dim = std::get<int64_t>(call.args[1]);
  if (dim < -1 || dim > 4) return std::nullopt;
  const auto bound = [&](size_t i) {
    return type_of(call.args[i]) == ArgType::None ? "" : to_text(call.args[i], names);
  };
  std::string text = to_text(call.args[0], names) + (dim < 0 ? "[..., " : "[");
  for (int64_t d = 0; d < dim; ++d) text += ":, ";
  return fmt::format("{}{}:{}{}]", text, bound(2), bound(3), bound(4) == "1" ? "" : ":" + bound(4));
}

// x[:, 1]
std::optional<std::string> selecting(const Call& call, const Names& names) {
  const int64_t dim = std::get<int64_t>(call.args[1]);
  if (dim < -1 || dim > 1) return std::nullopt;
  return fmt::format("{}[{}{}]", to_text(call.args[0], names),
                     dim < 0    ? "..., "
                     : dim == 1 ? ":, "
                                : "",
                     to_text(call.args[2], names));
}

// "x + y", or for an in-place op "x += y". Nothing if the call gives a further argument.
std::optional<std::string> by_operator(const Call& call, const Names& names, bool in_place) {
  constexpr std::pair<std::string_view, std::string_view> kOperators[] = {
      {"add", "+"}, {"sub", "-"}, {"mul", "*"}, {"eq", "=="}, {"add_", "+="}, {"sub_", "-="}, {"mul_", "*="}};
  const Op& op = *call.op;
  const auto* found =
      std::ranges::find(kOperators, op.base_name(), &std::pair<std::string_view, std::string_view>::first);
  if (found == std::end(kOperators) || !op.has_rule() || op.find(Role::Out) ||
      op.written_param().has_value() != in_place)
    return std::nullopt;
  for (size_t p = 2; p < call.args.size(); ++p) {
    if (op.params[p].fallback != call.args[p]) return std::nullopt;
  }
  const std::string other = python_arg(call.args[1], names, "");
  return fmt::format("{} {} {}", to_text(call.args[0], names), found->second,
                     other.ends_with('j') ? "(" + other + ")" : other);
}

std::optional<std::string> usual_spelling(const Call& call, const Names& names, const std::string& args) {
  const std::string_view name = call.op->base_name();
  if (name == "slice") return indexing(call, names);
  if (std::optional<std::string> text = name == "select" ? selecting(call, names) : by_operator(call, names, false))
    return text;
  if (name == "flip") return fmt::format("torch.flip({})", args);
  if (name == "mT" || name == "mH") return fmt::format("{}.{}", args, name);
  if (is_tensor_method(*call.op)) {
    const size_t comma = std::min(args.find(", "), args.size());
    return fmt::format("{}.{}({})", args.substr(0, comma), name, args.substr(std::min(comma + 2, args.size())));
  }
  const bool is_function =
      is_among(name, kFunctions) || call.op->family == Family::ViewCopy || call.op->family == Family::Scatter;
  return is_function && !call.op->name.ends_with("Scalar_out") ? std::optional(fmt::format("torch.{}({})", name, args))
                                                               : std::nullopt;
}

}  // namespace

bool is_tensor_method(const Op& op) { return is_among(op.base_name(), kMethods) && !op.find(Role::Out); }

std::string python_number(const Scalar& scalar) {
  const auto part = [](double value) {
    return std::isfinite(value) ? fmt::format("{}", value) : fmt::format("float(\"{}\")", value);
  };
  if (std::isfinite(scalar.re) && std::isfinite(scalar.im)) return to_text(scalar);
  return scalar.category == Category::Complex ? fmt::format("complex({}, {})", part(scalar.re), part(scalar.im))
                                              : part(scalar.re);
}

std::string python_op(const Op& op) {
  std::string packet(op.base_name());
  const std::string overload = packet == op.name ? "default" : op.name.substr(packet.size() + 1);
  const size_t colons = packet.find("::");
  packet = colons == std::string::npos ? "aten." + packet : "torch.ops." + packet.replace(colons, 2, ".");
  // The one keyword of Python's among the overloads.
  return overload == "from" ? fmt::format("getattr({}, \"from\")", packet) : packet + "." + overload;
}

std::string python_call(const Call& call, const Names& names, const Spelling& spelling) {
  const Op& op = *call.op;
  const bool has_device = spelling.defines("\nDEVICE = ");
  std::string args = arguments_text(call, [&](const Arg& arg) {
    const bool is_storage = op.params[&arg - call.args.data()].role == Role::Storage;
    const auto* list = std::get_if<Ints>(&arg);
    if (list != nullptr && is_among(op.params[&arg - call.args.data()].name, "size shape"))
      return python_sizes(*list, spelling.sizes);
    return python_arg(arg, names, has_device ? "DEVICE" : "\"cpu\"") + (is_storage ? ".untyped_storage()" : "");
  });
  if (has_device && op.family == Family::Factory && !op.find(Role::Self)) args += ", device=DEVICE";
  std::string callee = python_op(op);
  if (op.name == "resize_storage") callee = "torch.UntypedStorage.resize_";
  if (op.name == "suggest_memory_format") callee = "torch._prims_common.suggest_memory_format";
  const std::optional<std::string> usual =
      spelling.as_people_write && op.has_rule() ? usual_spelling(call, names, args) : std::nullopt;
  if (!spelling.defines("\ndef call(")) return usual.value_or(fmt::format("{}({})", callee, args));
  return usual ? fmt::format("call(lambda: {})", *usual)
               : fmt::format("call{}({}, {})", spelling.again && spelling.defines("\ndef call_again(") ? "_again" : "",
                             callee, args);
}

Names python_names(const Program& program) {
  Case named{program};
  for (int32_t i = 0; std::cmp_less(i, program.calls.size()); ++i) {
    if (program.calls[i].op->is_declaration()) named.names[{i, 0}] = program.calls[i].op == &storage_op() ? "s" : "x";
  }
  return names_for(named);
}

std::string python_settings(const Program& program, std::span<const Setting> settings) {
  using namespace setting;
  constexpr std::string_view kOfTheWorker[] = {kSpelling, kBackward, kAgain, kInputs, kBetween};
  std::string text;
  for (const auto& [key, value] : program.usage) {
    if (std::ranges::count(kOfTheWorker, key) > 0 || std::ranges::count(settings, key, &Setting::key) == 0) continue;
    text += fmt::format(", {}={}", key.substr(key.find('.') + 1),
                        key == kOptions ? options_in_python(value).value() : '"' + value + '"');
  }
  return text;
}

std::string python_function(const Program& program, Spelling spelling) {
  const bool is_public = has_setting(program, setting::kSpelling);
  spelling.as_people_write = spelling.as_people_write || is_public;
  spelling.again = false;  // the function is called again as a whole
  const Names names = python_names(program);
  std::vector<std::string> inputs;
  std::string body = has_setting(program, setting::kSizes) ? read_sizes(program, names, spelling) : "";
  for (int32_t i = 0; std::cmp_less(i, program.calls.size()); ++i) {
    const Call& call = program.calls[i];
    if (call.op == &input_op()) inputs.push_back(names.at({i, 0}));
    if (&call == &program.calls.back() && returns_last_results(program)) {
      body += fmt::format("    result = {}\n", python_call(call, names, spelling));
      const std::string_view list = call.op->returns == Returns::Tensor ? "[result]" : "list(result or ())";
      return fmt::format("def f({}):\n{}    return {}\n", fmt::join(inputs, ", "), body, list);
    }
    const std::string assigned = assignment_text(call, i, names);
    const bool has_statements = is_public && !call.op->is_declaration() && !spelling.defines("\ndef call(");
    if (const std::optional<std::string> statement = has_statements ? by_operator(call, names, true) : std::nullopt) {
      body += fmt::format("    {}\n", *statement);
      if (!assigned.empty()) body += fmt::format("    {}{}\n", assigned, to_text(call.args[0], names));
    } else if (!call.op->is_declaration()) {
      body += fmt::format("    {}{}\n", assigned, python_call(call, names, spelling));
    }
  }
  const std::string results =
      program.returns_bare() ? to_text(program.returned[0], names) : to_text(program.returned, names);
  return fmt::format("def f({}):\n{}    return {}\n", fmt::join(inputs, ", "), body, results);
}

}  // namespace stridefuzz
