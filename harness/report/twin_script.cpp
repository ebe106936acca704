// The reproducer for a call of an op that has no rule. It makes the call twice, and compares.
#include "harness/cases/op_table.h"
#include "harness/os/embedded.h"
#include "harness/report/script_bodies.h"
#include "harness/target/staging.h"
#include "harness/target/turns.h"

namespace stridefuzz {
namespace {

constexpr std::string_view kPlainHelper = R"(def plain(t):
    return torch.empty(t.shape, dtype=t.dtype).copy_(t)

)";

constexpr std::string_view kCloseHelper = R"(def expect_close(seen, right):
    torch.testing.assert_close(seen, right, equal_nan=True)
    if right.is_floating_point() or right.is_complex():
        largest = max(right.abs().nan_to_num(0, 0).flatten().tolist(), default=0)
        if 0 < largest < 1:  # the usual atol would pass any tiny values
            torch.testing.assert_close(seen.cdouble() / largest, right.cdouble() / largest, rtol=0.02, atol=0.02, equal_nan=True)

)";

constexpr std::string_view kPoisonHelper = R"(import ctypes

def fill_fresh_memory(byte):
    """With glibc's M_PERTURB. An element that is left unwritten then differs between two calls."""
    libc = ctypes.CDLL(None)
    if hasattr(libc, "mallopt"):
        libc.mallopt(-6, byte)

fill_fresh_memory(0xBF))";

constexpr std::string_view kCellsHelper = R"(def other_cells(t, is_written):
    """A copy of the storage, with zeros for the elements that may be written."""
    cells = torch.empty(0, dtype=t.dtype, device=t.device).set_(t.untyped_storage()).clone()
    if is_written:
        cells.as_strided(t.shape, t.stride(), t.storage_offset()).zero_()
    return cells

)";

constexpr std::string_view kGradientsHelper = R"(def gradients(operands, lay_out):
    leaves = [t.requires_grad_() for t in operands if t.is_floating_point() or t.is_complex()][:LEAVES]
    torch.manual_seed(1)
    results = [t for t in tensors_in(op(*operands)) if t.requires_grad]
    incoming = [lay_out((1 + torch.arange(t.numel()) * 7 % 11).to(t.dtype).view(t.shape)) for t in results]
    return tensors_in(torch.autograd.grad(results, leaves, incoming, allow_unused=True))


def transposed(t):
    return t.permute([*range(t.dim())][::-1]).contiguous().permute([*range(t.dim())][::-1])


def gapped(t):
    return torch.stack([torch.zeros_like(t), t], -1)[..., 1]


def expanded(t):
    return t.flatten()[-1].expand(t.shape) if t.numel() else t


LEAVES = None
try:
    gradients([plain(t) for t in operands()], plain)
except RuntimeError:
    LEAVES = 1  # only the first operand has a gradient
for lay_out in (plain, transposed, gapped, expanded):
    right = gradients([plain(t) for t in operands()], lambda t: plain(lay_out(t)))
    for a, b in zip(gradients(operands(), lay_out), right):
        expect_close(a, b))";

class TwinWriter {
 public:
  TwinWriter(ScriptText& script, const Program& program, const Target& target)
      : script_(script),
        program_(program),
        target_(target),
        call_(program.calls.back()),
        names_(python_names(program)) {
    for (size_t p = 0; p < call_.args.size(); ++p) {
      for_each_ref(call_.args[p], [&](Ref ref) {
        if (std::ranges::count(operands_, names_.at(ref)) > 0) return;
        operands_.push_back(names_.at(ref));
        written_.emplace_back(call_.op->params[p].written ? "True" : "False");
      });
    }
  }

  void write() {
    const std::string_view results = embedded_file("python/stridefuzz/recipes/results.py");
    script_.line("from typing import Any\n\n{}\n", results.substr(results.find("EXACT_DTYPES")));
    if (program_.threads > 1) script_.line("torch.set_num_threads({})\n\n", program_.threads);
    const bool is_eager = target_.name == "eager" || target_.style == Style::Gradients;
    define_operands("operands", {}, program_);
    script_.line("def op({}):\n    return {}\n\n", fmt::join(operands_, ", "), returned({}));
    if (is_eager) script_.line("{}", kPlainHelper);
    if (target_.style == Style::Gradients || target_.contract.has_memory()) script_.line("{}", kCloseHelper);
    if (target_.style == Style::Gradients) return script_.line("{}", kGradientsHelper);
    if (target_.contract.has_memory()) script_.line("{}", kCellsHelper);
    script_.line("WRITTEN = [{}]", fmt::join(written_, ", "));
    if (is_eager) script_.line("{}", kPoisonHelper);
    script_.line("torch.manual_seed(1)\nright_operands = {}\nright = tensors_in(op(*right_operands))\n",
                 is_eager ? "[plain(t) for t in operands()]" : "operands()");
    if (is_eager) {
      script_.line("fill_fresh_memory(0x32)");
      run("operands()", "op(*given)");
    } else if (target_.style == Style::Whole) {
      run_whole();
    } else {
      script_.line("");
      define_operands("operands_on_target", script_.spelling(), program_);
      script_.line("def on_target({}):\n    return {}\n\n", fmt::join(operands_, ", "), returned(script_.spelling()));
      run("operands_on_target()", "on_target(*given)");
    }
  }

 private:
  std::string returned(const Spelling& spelling) const {
    return python_call(call_, names_, spelling) + (call_.op->returns == Returns::Nothing ? " or []" : "");
  }

  void define_operands(std::string_view name, const Spelling& spelling, const Program& program,
                       std::string_view also = {}) {
    ScriptText body(spelling, target_.contract, std::nullopt);
    const Names names = python_names(program);
    Interpreter reference;
    for (int32_t i = 0; std::cmp_less(i + 1, program.calls.size()); ++i) {
      Call call = program.calls[i];
      if (reference.step(call).status != Status::Done) continue;
      if (!call.op->is_declaration())
        body.line("{}{}", assignment_text(call, i, names), python_call(call, names, spelling));
      if (call.op->is_declaration()) body.declare(call, {i, 0}, names, reference);
      // Only behind spare cells does a write beyond the storage show.
      if (call.op == &storage_op() && script_.is_about(Kind::OutOfBounds))
        body.line("{0} = torch.cat([{0}, {0}.new_ones(256)])", names.at({i, 0}));
    }
    std::vector<std::string> given;
    for_each_operand(program.calls.back(), [&](Ref ref) {
      if (std::ranges::count(given, names.at(ref)) == 0) given.push_back(names.at(ref));
    });
    body.line("return [{}]{}", fmt::join(given, ", "), also);
    script_.line("def {}():\n{}\n", name, indented(body.text()));
  }

  void run_whole() {
    const std::vector<Task> tasks = tasks_for(program_, target_, Budget{});
    const Program& staged = tasks.front().turns.front().program;
    const Names names = python_names(staged);
    std::vector<std::string> inputs;
    for (const auto& [ref, name] : names) {
      if (staged.calls[ref.call].op == &input_op()) inputs.push_back(name);
    }
    script_.line("\n{}\n", python_function(staged, script_.spelling()));
    define_operands("operands_and_inputs", script_.spelling(), staged, fmt::format(", [{}]", fmt::join(inputs, ", ")));
    for (const Task& task : tasks) {
      script_.line("given, inputs = operands_and_inputs()");
      const std::string settings = python_settings(staged, target_.settings);
      if (target_.turns == Turns::Examples) {
        run("", fmt::format("over_turns(f, [operands_and_inputs()[1] for _ in range({})] + [inputs]{})[-1]",
                            task.turns.size() - 1, settings));
      } else {
        run("", fmt::format("prepare(f{}{})(*inputs)", task.marked ? ", marked=True" : "", settings));
      }
    }
  }

  void run(std::string_view operands, std::string_view expression) {
    const Contract contract = contract_for(program_, target_);
    if (!operands.empty()) script_.line("given = {}", operands);
    script_.line("layouts = [t.detach() for t in given]");
    if (contract.has_memory())
      script_.line("cells = [other_cells(t, is_written) for t, is_written in zip(given, WRITTEN)]");
    script_.line("torch.manual_seed(1)\nseen = tensors_in({})\n", expression);
    script_.line("expect(\"the number of results\", len(seen), len(right))");
    script_.line("for a, b in zip([*seen, *given], [*right, *right_operands]):");
    if (!contract.is_exact())
      script_.line("    if b.shape == (0,) and b.dtype == torch.uint8:  # eager leaves it out\n        continue");
    script_.line("    expect(\"sizes and dtype\", (a.shape, a.dtype), (b.shape, b.dtype))");
    if (!contract.is_exact() && script_.checks(Kind::Strides))
      script_.line(
          "    expect(\"strides\", *([s for s, n in zip(t.stride(), t.shape) if n > 1 and t.numel()] for t in (a, "
          "b)))");
    // Reaching outside memory mostly spoils the values too, and that is what a script can see.
    const bool is_about_others =
        script_.is_about(Kind::Shape) || script_.is_about(Kind::Aliasing) || script_.is_about(Kind::Strides);
    if (contract.has_memory() && !is_about_others) script_.line("    expect_close(a.cpu(), b)");
    if (contract.is_exact()) {
      script_.line(
          "for t, old, is_written in zip(given, layouts, WRITTEN):\n    if t.shape == old.shape or not is_written:");
      script_.line(
          "        expect(\"the layout of an operand\", (t.shape, t.stride(), t.storage_offset()), (old.shape, "
          "old.stride(), old.storage_offset()))");
    }
    if (contract.has_memory()) {
      script_.line(
          "for t, old, is_written, before in zip(given, layouts, WRITTEN, cells):\n    if t.shape == old.shape:");
      script_.line(
          "        torch.testing.assert_close(other_cells(old, is_written)[: len(before)], before, rtol=0, atol=0)");
    }
    if (script_.is_about(Kind::Aliasing) && !schema_of(*call_.op).returns_written &&
        !schema_of(*call_.op).has_tag("composite")) {
      script_.line(
          "for i, t in enumerate(seen):\n    for other in [*seen[:i], *(x for x, is_written in zip(given, WRITTEN) if "
          "not is_written)]:");
      script_.line(
          "        expect(\"a result shares a storage\", t.numel() > 0 and t.untyped_storage()._cdata == "
          "other.untyped_storage()._cdata, False)");
    }
  }

  ScriptText& script_;
  const Program& program_;
  const Target& target_;
  const Call& call_;
  Names names_;
  std::vector<std::string> operands_;
  std::vector<std::string> written_;
};

}  // namespace

void write_twin(ScriptText& script, const Program& program, const Target& target) {
  TwinWriter(script, program, target).write();
}

}  // namespace stridefuzz
