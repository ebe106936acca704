#include "harness/save/python_script.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>

#include "harness/cases/printer.h"
#include "harness/compare/scatter_add.h"
#include "reference/model/access.h"

namespace stridefuzz {
namespace {

constexpr int64_t kMostValues = 4096;

constexpr std::string_view kPreamble = R"(
import torch

aten = torch.ops.aten
faulthandler.dump_traceback_later(20, exit=True)  # a hang fails too


def tensor_over(storage, dtype, sizes, strides, offset):
    return torch.empty(0, dtype=dtype).set_(storage, offset, sizes, strides)


def expect(what, seen, expected):
    if seen != expected:
        raise SystemExit(f"{what}: {seen}; expected {expected}")
)";

constexpr std::string_view kValuesHelper = R"(

def expect_values(what, tensor, expected):
    """None stands for a cell that may hold anything."""
    seen = tensor.flatten().tolist()
    expect(what, [None if e is None else s for s, e in zip(seen, expected)], expected)
)";

constexpr std::string_view kBoundsHelper = R"(

def is_inside_storage(t):
    last = t.storage_offset() + sum((n - 1) * s for n, s in zip(t.shape, t.stride()))
    if min(t.shape, default=0) < 0 or math.prod(t.shape) != t.numel():
        return False
    return t.numel() == 0 or (last + 1) * t.element_size() <= t.untyped_storage().nbytes()
)";

std::string python_number(const Scalar& scalar) {
  const auto part = [](double value) {
    return std::isfinite(value) ? fmt::format("{}", value) : fmt::format("float(\"{}\")", value);
  };
  if (std::isfinite(scalar.re) && std::isfinite(scalar.im)) return to_text(scalar);
  return scalar.category == Category::Complex ? fmt::format("complex({}, {})", part(scalar.re), part(scalar.im))
                                              : part(scalar.re);
}

std::string values_text(const Memory& memory, const Tensor& tensor) {
  std::vector<std::string> items;
  for (const Number value : read_all(memory, tensor))
    items.push_back(value.defined ? python_number(as_scalar(value, tensor.dtype)) : "None");
  return fmt::format("[{}]", fmt::join(items, ", "));
}

class ScriptWriter {
 public:
  explicit ScriptWriter(const Case& reproduced)
      : program_(reproduced.program),
        names_(names_for({reproduced.program})),
        gradients_(reproduced.labels.target == "autograd") {}

  std::string body() && {
    for (int32_t position = 0; std::cmp_less(position, program_.calls.size()); ++position) statement(position);
    return std::move(text_);
  }

 private:
  template <typename... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    text_ += fmt::format(format, std::forward<Args>(args)...) + "\n";
  }

  std::string name(Ref ref) const { return names_.contains(ref) ? names_.at(ref) : "_"; }
  bool is_storage(Ref ref) const { return program_.calls[ref.call].op == &storage_op(); }
  std::string storage_of(Ref ref) const { return is_storage(ref) ? name(ref) : name(ref) + ".untyped_storage()"; }

  std::string expression(const Call& call) const {
    const Op& op = *call.op;
    const std::string args = arguments_text(call, [&](const Arg& arg) {
      if (op.params[&arg - call.args.data()].role == Role::Storage) return storage_of(std::get<Ref>(arg));
      if (const auto* scalar = std::get_if<Scalar>(&arg)) return python_number(*scalar);
      if (type_of(arg) == ArgType::Device) return std::string("\"cpu\"");
      return (type_of(arg) == ArgType::DType || type_of(arg) == ArgType::MemoryFormat ? "torch." : "") +
             to_text(arg, names_);
    });
    if (op.name == "resize_storage") return fmt::format("torch.UntypedStorage.resize_({})", args);
    if (op.name == "suggest_memory_format") return fmt::format("torch._prims_common.suggest_memory_format({})", args);
    return fmt::format("aten.{}{}({})", op.name, op.name == op.base_name() ? ".default" : "", args);
  }

  void declaration(const Call& call, Ref ref) {
    const Tensor& made = *reference_.find(ref);
    const std::string dtype = fmt::format("torch.{}", name_of(made.dtype));
    if (call.op == &storage_op()) {
      const std::string values =
          fmt::format("torch.tensor({}, dtype={})", values_text(reference_.memory(), whole_storage(made)), dtype);
      // Memory that comes through DLPack cannot be resized.
      return line("{} = {}.untyped_storage()", name(ref),
                  made.storage->resizable ? values : "torch.from_dlpack(" + values + ")");
    }
    line("{} = tensor_over({}, {}, {}, {}, {})", name(ref), storage_of(std::get<Ref>(call.args[0])), dtype,
         to_text(made.sizes), to_text(made.strides), made.storage_offset);
    if (made.conj) line("torch._C._set_conj({}, True)", name(ref));
    if (made.neg) line("torch._C._set_neg({}, True)", name(ref));
    if (gradients_ && category(made.dtype) >= Category::Floating) line("{}.requires_grad_()", name(ref));
  }

  void statement(int32_t position) {
    const Call& call = program_.calls[position];
    const Outcome outcome = reference_.step(call);
    if (outcome.status == Status::Skipped) return;
    if (call.op->is_declaration()) return declaration(call, {position, 0});
    const bool last = std::cmp_equal(position + 1, program_.calls.size());
    if (outcome.status == Status::Refused) {
      line("try:\n    {}", expression(call));
      if (!last) return line("except Exception:\n    pass");
      line("except Exception as error:");
      line("    expect(\"the error\", type(error).__name__, \"{}\")", name_of(outcome.error));
      line("else:\n    raise SystemExit(\"accepted; expected a refusal ({})\")", outcome.reason);
      for_each_operand(call, [&](Ref ref) {
        if (!is_storage(ref) && !outcome.dangling)
          line("expect(\"{0} lies inside its storage\", is_inside_storage({0}), True)", name(ref));
      });
    } else if (!last) {
      return line("{}{}", assignment_text(call, position, names_), expression(call));
    } else {
      line("result = {}\n", expression(call));
      if (gradients_) return check_gradients();
      check_results(call, position, outcome);
    }
    check_inputs(outcome.status == Status::Refused);
  }

  static std::string result_name(const Op& op, int32_t index) {
    return op.returns == Returns::Tensors ? fmt::format("result[{}]", index) : "result";
  }

  void check_layout(const std::string& what, const Tensor& tensor, bool exact) {
    line("expect(\"sizes of {0}\", list({0}.shape), {1})", what, to_text(tensor.sizes));
    if (!exact) return;
    line("expect(\"strides of {0}\", list({0}.stride()), {1})", what, to_text(tensor.strides));
    line("expect(\"offset of {0}\", {0}.storage_offset(), {1})", what, tensor.storage_offset);
  }

  void check_results(const Call& call, int32_t position, const Outcome& outcome) {
    if (call.op->returns == Returns::MemoryFormat)
      line("expect(\"the answer\", result, torch.{})", name_of(static_cast<MemoryFormat>(outcome.answer)));
    if (call.op->returns == Returns::Int || call.op->returns == Returns::Bool)
      line("expect(\"the answer\", int(result), {})", outcome.answer);
    if (call.op->returns == Returns::Tensors)
      line("expect(\"the number of results\", len(result), {})", outcome.result_count);
    for (int32_t i = 0; i < outcome.result_count; ++i) {
      const Tensor& tensor = *reference_.find({position, i});
      const std::string what = result_name(*call.op, i);
      check_layout(what, tensor, !outcome.overflowed);
      line("expect(\"dtype of {0}\", {0}.dtype, torch.{1})", what, name_of(tensor.dtype));
      line("expect(\"bytes in the storage of {0}\", {0}.untyped_storage().nbytes(), {1})", what,
           tensor.storage->nbytes);
      for_each_operand(call, [&](Ref ref) {
        const Tensor& operand = *reference_.find(ref);
        const bool shares = operand.storage == tensor.storage;
        line("expect(\"{0} shares the storage of {1}\", {0}.untyped_storage()._cdata == {2}._cdata, {3})", what,
             name(ref), storage_of(ref), shares ? "True" : "False");
        if (shares && !is_storage(ref))
          line("expect(\"{0} is {1}\", {0} is {1}, {2})", what, name(ref), operand.is(tensor) ? "True" : "False");
      });
      if (!tensor.is_empty() && tensor.numel() <= kMostValues && tensor.fits_storage()) {
        line("expect_values(\"values of {0}\", {0}, {1})", what, values_text(reference_.memory(), tensor));
      }
    }
  }

  // A refused call may have resized what it was to write, so then only the old cells are checked.
  void check_inputs(bool refused) {
    for (const auto& [ref, label] : names_) {
      const Tensor* tensor = reference_.find(ref);
      if (tensor == nullptr || !program_.calls[ref.call].op->is_declaration()) continue;
      const Tensor whole = whole_storage(*tensor);
      if (!is_storage(ref)) {
        if (!refused) check_layout(label, *tensor, !has_overflowed(*tensor));
      } else if (!whole.is_empty() && whole.numel() <= kMostValues) {
        line("expect_values(\"cells of {0}\", tensor_over({0}, torch.{1}, {2}, [1], 0), {3})", label,
             name_of(whole.dtype), to_text(whole.sizes), values_text(reference_.memory(), whole));
      }
    }
  }

  void check_gradients() {
    for (const GradientProbe& probe : gradient_probes(program_)) {
      const std::string what = result_name(*program_.calls.back().op, probe.result.result);
      const auto as_reals = [&](Ref ref, const std::string& text) {
        return is_complex(reference_.find(ref)->dtype) ? "torch.view_as_real(" + text + ".resolve_conj())" : text;
      };
      line("upstream = torch.empty({0}.shape, dtype={0}.dtype)", what);
      line("{}.view(-1).copy_(torch.tensor([{}]))", as_reals(probe.result, "upstream"),
           fmt::join(probe.upstream, ", "));
      line(
          "reversed_upstream = torch.empty_permuted(upstream.shape, [*range(upstream.dim())][::-1], "
          "dtype=upstream.dtype)");
      line("for given in (upstream, reversed_upstream.copy_(upstream)):");
      line("    (gradient,) = torch.autograd.grad({}, {}, given, retain_graph=True)", what, name(probe.leaf));
      line("    expect_values(\"the gradient\", {}, [{}])", as_reals(probe.leaf, "gradient"),
           fmt::join(probe.expected, ", "));
    }
  }

  const Program& program_;
  Names names_;
  bool gradients_;
  Interpreter reference_;
  std::string text_;
};

std::string comment(std::string text) {
  std::replace_if(text.begin(), text.end(), [](char c) { return c < ' ' || c > '~'; }, ' ');
  return text.empty() ? "" : "# " + text + "\n";
}

}  // namespace

std::string python_script(const Case& reproduced, std::span<const std::string> libraries) {
  const std::string body = ScriptWriter(reproduced).body();
  std::string text = "# Written by stridefuzz. Exits non-zero while PyTorch has this bug.\n";
  text += comment(reproduced.labels.finding) + comment(reproduced.labels.observed);
  const bool checks_bounds = body.find("is_inside_storage(") != std::string::npos;
  text += checks_bounds ? "import faulthandler\nimport math\n" : "import faulthandler\n";
  text += kPreamble;
  if (body.find("expect_values(") != std::string::npos) text += kValuesHelper;
  if (checks_bounds) text += kBoundsHelper;
  text += "\n\n";
  for (const std::string& library : libraries) text += fmt::format("torch.ops.load_library({:?})\n", library);
  return text + body;
}

}  // namespace stridefuzz
