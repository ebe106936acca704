#include "harness/target/gradients.h"

#include "harness/oracle/scatter_add.h"

namespace stridefuzz {
namespace {

Snapshot snapshot_of_gradient(std::span<const double> numbers) {
  Snapshot snapshot{.subject = "the backward pass", .is_end_state = true};
  TensorState& gradient = snapshot.tensors.emplace_back();
  gradient.append_dim(std::ssize(numbers), 1);
  gradient.dtype = DType::Float64;
  gradient.storage.nbytes = static_cast<int64_t>(numbers.size_bytes());
  gradient.storage.bytes = {reinterpret_cast<const uint8_t*>(numbers.data()), numbers.size_bytes()};
  gradient.label = "the gradient";
  return snapshot;
}

Divergences compare_gradient(Session& session, const GradientProbe& probe, bool reversed) {
  const std::optional<std::vector<double>> found = session.gradient(probe.result, probe.leaf, probe.upstream, reversed);
  const Snapshot observed = found ? snapshot_of_gradient(*found) : Snapshot{session.refusal()};
  Divergences divergences = compare(snapshot_of_gradient(probe.expected), observed, Contract{});
  for (Divergence& divergence : divergences) divergence.position = probe.result.call;
  return divergences;
}

// Keeps the forward pass to the calls that autograd follows.
class OnlyViews final : public Monitor {
  std::string_view veto(const Call& call, const Interpreter& /*reference*/) override {
    return is_differentiable_view(*call.op) ? "" : "not a differentiable view";
  }
};

}  // namespace

GradientExecutor::GradientExecutor(std::unique_ptr<Session> session, Budget budget)
    : forward_(std::move(session), budget), reference_(budget) {
  forward_.session().track_gradients();
}

Verdict GradientExecutor::check(const Program& program, Monitor& monitor) {
  OnlyViews only_views;
  const Verdict forward = forward_.check(program, only_views);
  const size_t sound = forward.diverges() ? forward.divergences.front().position : forward_.reference().step_count();
  Verdict verdict;
  ViewChains chains;
  reference_.rewind(0);
  for (size_t position = 0; position < sound; ++position) {
    const Call& call = program.calls[position];
    std::string_view excuse;
    if (!call.op->is_declaration()) monitor.before(call, reference_);
    const std::vector<GradientProbe> probes = chains.step(call, reference_, excuse);
    if (call.op->is_declaration()) continue;
    if (call.op->written_param() && reference_.outcome(position).status == Status::Done) {
      monitor.skip_rest(program, position, "follows a write, which the forward pass leaves out");
      return verdict;
    }
    if (!probes.empty() && forward_.reference().find(probes[0].result) == nullptr)
      excuse = "needs a result that is missing";
    if (excuse.empty()) excuse = monitor.veto(call, reference_);
    if (!excuse.empty()) {
      monitor.skipped(*call.op, excuse);
      continue;
    }
    monitor.compared(call, reference_.outcome(position));
    verdict.compared_last_call = position + 1 == program.calls.size();
    for (const GradientProbe& probe : probes) {
      // Later views hand a gradient back in other layouts. Trying one here blames this call for what follows from it.
      verdict.divergences = compare_gradient(forward_.session(), probe, /*reversed=*/false);
      if (!verdict.diverges() && reference_.find(probe.result)->dim() > 1)
        verdict.divergences = compare_gradient(forward_.session(), probe, /*reversed=*/true);
      if (!verdict.diverges()) continue;
      monitor.skip_rest(program, position + 1, "follows a divergence");
      return verdict;
    }
  }
  monitor.skip_rest(program, sound, "the forward pass diverges or stops, which is eager's to answer for");
  return verdict;
}

}  // namespace stridefuzz
