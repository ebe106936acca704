#include "harness/report/gradient_script.h"

#include <fmt/ranges.h>

#include "harness/oracle/scatter_add.h"
#include "harness/oracle/turns.h"
#include "harness/program/usage.h"

namespace stridefuzz {
namespace {

// The incoming gradient `g` in each layout. A loss in the graph hands back an expanded one.
constexpr std::pair<std::string_view, std::string_view> kIncomingLayouts[] = {
    {"contiguous", ""},
    {"transposed", "g = torch.empty_permuted(g.shape, [*range(g.dim())][::-1], dtype=g.dtype).copy_(g)\n"},
    {"gapped", "g = torch.stack([0 * g, g], -1)[..., 1]\n"},
    {"expanded", "g = g.flatten()[-1:].sum().expand(g.shape)\n"},
    {"loss", "g = g.flatten()[-1:].sum().expand(g.shape)\n"}};

class GradientScript : ScriptRun {
 public:
  using ScriptRun::ScriptRun;

  std::string text() && {
    if (trains(program_, target_)) {
      train();
    } else {
      has_unruled_op(program_) ? differentiate_with_twin() : differentiate_with_rule();
    }
    return text_;
  }

 private:
  void assert_gradients(const std::string& leaves, const std::string& right, std::string_view layout) {
    // Both passes go through the earlier calls.
    const char* retains = !is_whole() && count_op_calls(program_) > 1 ? ", retain_graph=True" : "";
    line("g = (1 + torch.arange(result.numel()) * 7 % 11).to(result.dtype).view(result.shape)");
    for (const auto& [name, statement] : kIncomingLayouts) {
      if (name == layout) text_ += statement;
    }
    line("right = torch.autograd.grad({}, {}, g.contiguous(), allow_unused=True{})", right, leaves, retains);
    line("torch.testing.assert_close(torch.autograd.grad(result, {}, g{}, allow_unused=True{}), right{})", leaves,
         request_.is_control ? ".contiguous()" : "", retains,
         request_.form >= ScriptForm::Aten ? ", equal_nan=True" : "");
  }

  // Not every operand can have a gradient, so the later forms ask only for the one that diverges, or the first.
  void require_gradients(const ProgramSource& source, bool of_all) {
    std::vector<std::string> leaves;
    for (const auto& [name, tensor] : source.inputs()) {
      if (category(tensor.dtype) >= Category::Floating) leaves.push_back(name);
    }
    require_for_script(!leaves.empty());
    for (const auto& [ref, param] : of_all ? std::map<Ref, const Param*>{} : operands()) {
      const std::string& name = source.names().at(ref);
      if (param->name == about_.subject.operand && std::ranges::count(leaves, name) > 0) leaves.front() = name;
    }
    leaves.resize(of_all ? leaves.size() : 1);
    line("leaves = [{}.requires_grad_()]", fmt::join(leaves, ".requires_grad_(), "));
  }

  void differentiate_with_twin() {
    ProgramSource::Needs in_eager = needs(false);
    in_eager.plain_inputs = request_.is_control;
    in_eager.earlier_calls = false;
    const ProgramSource source(program_, in_eager);
    text_ += source.statements();
    require_gradients(source, request_.form < ScriptForm::Aten || (request_.kind && about_.subject.operand.empty()));
    text_ += source.earlier_calls();
    Names plain;
    for (const auto& [ref, param] : operands()) plain[ref] = plain_copy(source, ref, false);
    const char* first = op().returns == Returns::Tensor ? "" : "[0]";
    for (const auto& [layout, statement] : std::span(kIncomingLayouts).first(4)) {
      if (!is_full() && layout != (about_.subject.incoming.empty() ? "contiguous" : about_.subject.incoming)) continue;
      line("{}result = {}{}", seeding(), source.last_call(), first);
      text_ += seeding();
      assert_gradients("leaves", source.last_call(plain) + first, layout);
    }
  }

  void differentiate_with_rule() {
    require_for_script(is_full());
    ProgramSource::Needs declarations = needs(false);
    declarations.earlier_calls = false;
    ProgramSource source(program_, declarations);
    text_ += source.statements();
    require_gradients(source, /*of_all=*/true);
    line("{}result = {}", source.earlier_calls(), source.last_call());
    source.run_last_call();
    for (const GradientProbe& probe : gradient_probes(program_)) {
      const std::string result =
          op().returns == Returns::Tensors ? fmt::format("result[{}]", probe.result.result) : "result";
      const auto as_reals = [&](Ref ref, const std::string& text) {
        return is_complex(source.reference().find(ref)->dtype) ? "torch.view_as_real(" + text + ".resolve_conj())"
                                                               : text;
      };
      line("g = torch.empty({0}.shape, dtype={0}.dtype)", result);
      line("{}.view(-1).copy_(torch.tensor([{}]))", as_reals(probe.result, "g"), fmt::join(probe.upstream, ", "));
      for (const auto& [layout, statement] : std::span(kIncomingLayouts).first(2)) {
        line("{}(gradient,) = torch.autograd.grad({}, {}, g, retain_graph=True)", statement, result,
             source.names().at(probe.leaf));
        line("assert {}.flatten().tolist() == [{}], gradient", as_reals(probe.leaf, "gradient"),
             fmt::join(probe.expected, ", "));
      }
    }
  }

  void train() {
    const Task& task = tasks_.front();
    const ProgramSource source(program_, needs(true));
    const std::string inputs = fmt::format("{}", fmt::join(source.input_names(), ", "));
    const std::string_view incoming = setting_of(program_, setting::kBackward);
    define_function();
    if (target_.follows(program_, setting::kComposed)) return train_under_vmap(source, inputs);
    const std::string function = request_.is_control ? "f" : prepared(task);
    const std::string_view between = setting_of(program_, setting::kBetween);
    if (is_full()) {
      if (incoming == "loss") line("f = with_loss(f)");
      for (const auto& [name, called] : {std::pair<const char*, std::string>{"right", "f"}, {"result", function}})
        line("{}{}{} = gradients({}, [{}], [{}], \"{}\", between=\"{}\")", source.statements(), seeding(), name, called,
             inputs, fmt::join(task.leaves, ", "), incoming, between);
      return line("torch.testing.assert_close(result, right, equal_nan=True)");
    }
    const char* first = returns_bare() ? "" : "[0]";
    text_ += source.statements();
    require_gradients(source, /*of_all=*/true);
    line("result = {}({}){}", function, inputs, first);
    const std::string right = fmt::format("f({}){}", inputs, first);
    if (!target_.follows(program_, setting::kBetween)) return assert_gradients("leaves", right, incoming);
    line("right = torch.autograd.grad({}.sum(), leaves, allow_unused=True)", right);
    line("{}.detach().neg_()  # the backward pass must refuse now, or not be affected",
         between == "write-first" ? source.input_names().front() : source.input_names().back());
    line("try:\n    found = torch.autograd.grad(result.sum(), leaves, allow_unused=True)");
    line("except RuntimeError:\n    found = right\ntorch.testing.assert_close(found, right)");
  }

  void train_under_vmap(const ProgramSource& source, const std::string& inputs) {
    require_for_script(is_full());
    const std::string settings = python_settings(program_, target_.settings);
    line("{}right, result = (derivatives(f, [{}], [{}], batched{}) for batched in (False, True))", source.statements(),
         inputs, fmt::join(tasks_.front().leaves, ", "), settings);
    line("torch.testing.assert_close(result, right, equal_nan=True)");
  }
};

}  // namespace

std::string gradient_script(const Program& program, const ScriptRequest& request, std::string_view recipe,
                            std::string& imports) {
  return GradientScript(program, request, recipe, imports).text();
}

}  // namespace stridefuzz
