#include "harness/compare/gradients.h"

#include <fmt/format.h>

#include "harness/compare/scatter_add.h"

namespace stridefuzz {
namespace {

Verdict compare_gradient(Session& session, const GradientProbe& probe, bool reversed) {
  const auto position = static_cast<size_t>(probe.result.call);
  const std::optional<std::vector<double>> found = session.gradient(probe.result, probe.leaf, probe.upstream, reversed);
  if (!found) return Divergence{position, Kind::Refuses, "the backward pass is refused: " + session.refusal().message};
  if (found->size() != probe.expected.size()) {
    return Divergence{position, Kind::Shape,
                      fmt::format("the gradient has {} numbers; expected {}", found->size(), probe.expected.size())};
  }
  const auto [theirs, ours] = std::mismatch(found->begin(), found->end(), probe.expected.begin());
  if (theirs == found->end()) return std::nullopt;
  return Divergence{
      position, Kind::Values,
      fmt::format("number {} of the gradient is {}; expected {}", theirs - found->begin(), *theirs, *ours)};
}

// Keeps the forward pass to the calls that autograd follows.
class OnlyViews final : public Watcher {
  std::string_view veto(const Call& call, const Interpreter& /*reference*/) override {
    return is_differentiable_view(*call.op) ? "" : "not a differentiable view";
  }
};

}  // namespace

GradientJudge::GradientJudge(std::unique_ptr<Session> session, Budget budget)
    : forward_(std::move(session), budget), reference_(budget) {
  forward_.session().track_gradients();
}

Verdict GradientJudge::check(const Program& program, Watcher& watcher) {
  OnlyViews only_views;
  const Verdict forward = forward_.check(program, only_views);
  const size_t sound = forward ? forward->position : forward_.reference().step_count();
  ViewChains chains;
  reference_.rewind(0);
  for (size_t position = 0; position < sound; ++position) {
    const Call& call = program.calls[position];
    std::string_view excuse;
    if (!call.op->is_declaration()) watcher.before(call, reference_);
    const std::vector<GradientProbe> probes = chains.step(call, reference_, excuse);
    if (call.op->is_declaration()) continue;
    if (call.op->written_param() && reference_.outcome(position).status == Status::Done) {
      skip_rest(program, position, "follows a write, which the forward pass leaves out", watcher);
      return std::nullopt;
    }
    if (!probes.empty() && forward_.reference().find(probes[0].result) == nullptr)
      excuse = "needs a result that is missing";
    if (excuse.empty()) excuse = watcher.veto(call, reference_);
    if (!excuse.empty()) {
      watcher.skipped(*call.op, excuse);
      continue;
    }
    watcher.compared(call, reference_.outcome(position));
    for (const GradientProbe& probe : probes) {
      // Later views hand a gradient back in other layouts. Trying one here blames this call for what follows from it.
      Verdict verdict = compare_gradient(forward_.session(), probe, /*reversed=*/false);
      if (!verdict && reference_.find(probe.result)->dim() > 1)
        verdict = compare_gradient(forward_.session(), probe, /*reversed=*/true);
      if (verdict) {
        skip_rest(program, position + 1, "follows a divergence", watcher);
        return verdict;
      }
    }
  }
  skip_rest(program, sound, "the forward pass diverges or stops, which is eager's to answer for", watcher);
  return std::nullopt;
}

}  // namespace stridefuzz
