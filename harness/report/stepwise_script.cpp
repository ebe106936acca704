// The reproducer for a target that is observed after every call.
#include <fmt/ranges.h>

#include <utility>

#include "harness/oracle/scatter_add.h"
#include "harness/report/script_bodies.h"

namespace stridefuzz {
namespace {

class StepwiseWriter {
 public:
  StepwiseWriter(ScriptText& script, const Program& program, const Target& target)
      : script_(script),
        program_(program),
        names_(python_names(program)),
        gradients_(target.style == Style::Gradients) {}

  void statement(int32_t position) {
    const Call& call = program_.calls[position];
    const Outcome outcome = reference_.step(call);
    if (outcome.status == Status::Skipped) return;
    if (call.op->is_declaration()) return declare(call, {position, 0});
    const std::string expression = python_call(call, names_, script_.spelling());
    const bool last = std::cmp_equal(position + 1, program_.calls.size());
    if (outcome.status == Status::Refused) {
      script_.line("try:\n    {}", expression);
      if (!last) return script_.line("except Exception:\n    pass");
      check_refusal(call, outcome);
    } else if (!last) {
      return script_.line("{}{}", assignment_text(call, position, names_), expression);
    } else {
      script_.line("result = {}\n", expression);
      if (gradients_) return check_gradients();
      check_results(call, position, outcome);
    }
    check_inputs(outcome.status == Status::Refused);
  }

 private:
  const std::string& name(Ref ref) const { return names_.at(ref); }
  bool is_storage(Ref ref) const { return program_.calls[ref.call].op == &storage_op(); }

  static std::string result_name(const Op& op, int32_t index) {
    return op.returns == Returns::Tensors ? fmt::format("result[{}]", index) : "result";
  }

  void declare(const Call& call, Ref ref) {
    script_.declare(call, ref, names_, reference_);
    if (gradients_ && !is_storage(ref) && category(reference_.find(ref)->dtype) >= Category::Floating)
      script_.line("{}.requires_grad_()", name(ref));
  }

  void check_refusal(const Call& call, const Outcome& outcome) {
    if (script_.checks(Kind::ErrorClass)) {
      script_.line("except Exception as error:\n    expect(\"the error\", type(error).__name__, \"{}\")",
                   name_of(outcome.error));
    } else {
      script_.line("except Exception:\n    pass");
    }
    script_.line("else:\n    raise SystemExit(\"accepted; expected a refusal ({})\")", outcome.reason);
    for_each_operand(call, [&](Ref ref) {
      if (!is_storage(ref) && !outcome.dangling) script_.check_bounds(name(ref));
    });
  }

  void check_results(const Call& call, int32_t position, const Outcome& outcome) {
    if (call.op->returns == Returns::MemoryFormat)
      script_.line("expect(\"the answer\", result, torch.{})", name_of(static_cast<MemoryFormat>(outcome.answer)));
    if (call.op->returns == Returns::Int || call.op->returns == Returns::Bool)
      script_.line("expect(\"the answer\", int(result), {})", outcome.answer);
    if (call.op->returns == Returns::Tensors)
      script_.line("expect(\"the number of results\", len(result), {})", outcome.result_count);
    for (int32_t i = 0; i < outcome.result_count; ++i) {
      const Tensor& tensor = *reference_.find({position, i});
      const std::string what = result_name(*call.op, i);
      script_.check_sizes(what, tensor);
      if (!outcome.overflowed) script_.check_strides(what, tensor);
      if (script_.checks(Kind::Strides))
        script_.line("expect(\"bytes in the storage of {0}\", {0}.untyped_storage().nbytes(), {1})", what,
                     tensor.storage->nbytes);
      if (script_.checks(Kind::Cosmetic) && (tensor.conj || tensor.neg || is_complex(tensor.dtype) || has_bits(call)))
        script_.line("expect(\"conj and neg of {0}\", [{0}.is_conj(), {0}.is_neg()], {1})", what,
                     fmt::format("[{}, {}]", tensor.conj ? "True" : "False", tensor.neg ? "True" : "False"));
      check_aliasing(call, what, tensor);
      if (tensor.fits_storage() && !script_.checks(Kind::Strides)) script_.check_bounds(what);
      script_.check_values(what, tensor, reference_.memory());
    }
  }

  bool has_bits(const Call& call) const {
    bool found = false;
    for_each_operand(call, [&](Ref ref) { found = found || reference_.find(ref)->neg || reference_.find(ref)->conj; });
    return found;
  }

  void check_aliasing(const Call& call, const std::string& what, const Tensor& tensor) {
    if (!script_.checks_aliasing_of(tensor)) return;
    for_each_operand(call, [&](Ref ref) {
      const Tensor& operand = *reference_.find(ref);
      const bool shares = operand.storage == tensor.storage;
      script_.check_sharing(what, name(ref), shares);
      if (shares && !is_storage(ref) && script_.checks(Kind::Cosmetic))
        script_.line("expect(\"{0} is {1}\", {0} is {1}, {2})", what, name(ref), operand.is(tensor) ? "True" : "False");
    });
  }

  // A refused call may have resized what it was to write, so then only the old cells are checked.
  void check_inputs(bool refused) {
    for (const auto& [ref, label] : names_) {
      const Tensor* tensor = reference_.find(ref);
      if (tensor == nullptr || !program_.calls[ref.call].op->is_declaration()) continue;
      if (is_storage(ref)) {
        script_.check_cells(label, *tensor, reference_.memory());
      } else if (!refused) {
        script_.check_sizes(label, *tensor);
        if (!has_overflowed(*tensor)) script_.check_strides(label, *tensor);
      }
    }
  }

  void check_gradients() {
    for (const GradientProbe& probe : gradient_probes(program_)) {
      const std::string what = result_name(*program_.calls.back().op, probe.result.result);
      const auto as_reals = [&](Ref ref, const std::string& text) {
        return is_complex(reference_.find(ref)->dtype) ? "torch.view_as_real(" + text + ".resolve_conj())" : text;
      };
      script_.line("upstream = torch.empty({0}.shape, dtype={0}.dtype)", what);
      script_.line("{}.view(-1).copy_(torch.tensor([{}]))", as_reals(probe.result, "upstream"),
                   fmt::join(probe.upstream, ", "));
      script_.line(
          "reversed_upstream = torch.empty_permuted(upstream.shape, [*range(upstream.dim())][::-1], "
          "dtype=upstream.dtype)");
      script_.line("for given in (upstream, reversed_upstream.copy_(upstream)):");
      script_.line("    (gradient,) = torch.autograd.grad({}, {}, given, retain_graph=True)", what, name(probe.leaf));
      script_.line("    expect_values(\"the gradient\", {}, [{}])", as_reals(probe.leaf, "gradient"),
                   fmt::join(probe.expected, ", "));
    }
  }

  ScriptText& script_;
  const Program& program_;
  Names names_;
  bool gradients_;
  Interpreter reference_;
};

}  // namespace

void write_stepwise(ScriptText& script, const Program& program, const Target& target) {
  StepwiseWriter writer(script, program, target);
  for (int32_t position = 0; std::cmp_less(position, program.calls.size()); ++position) writer.statement(position);
}

}  // namespace stridefuzz
