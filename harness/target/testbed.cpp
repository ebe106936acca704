#include "harness/target/testbed.h"

#include <algorithm>
#include <utility>

namespace stridefuzz {

Setup Sandboxes::setup_for(Side side, const Target& target) const {
  Setup setup = side == Side::Subject ? subject_ : baseline_.value();
  if (&target != subject_.target) setup.target = &target;
  return setup;
}

Sandbox& Sandboxes::sandbox_for(Side side, const Target& target) {
  const auto found = sandboxes_.find({side, &target});
  if (found != sandboxes_.end()) return found->second;
  return sandboxes_.try_emplace({side, &target}, setup_for(side, target), budget_).first->second;
}

// Both limits grow with the work that a program asks for.
Patience Sandboxes::patience_for(const Target& target, std::span<const Program> programs, bool brief) const {
  double work = 0;
  int64_t bytes = 0;
  Interpreter reference(budget_, Tracking::LayoutsOnly);
  for (const Program& program : programs) {
    reference.rewind(0);
    for (int32_t i = 0; std::cmp_less(i, program.calls.size()); ++i) {
      reference.step(program.calls[i]);
      const Tensor* result = reference.find({i, 0});
      work += 1e-4 + (result != nullptr ? 1e-6 * static_cast<double>(std::min(result->numel(), budget_.elements)) : 0);
    }
    bytes = std::max(bytes, reference.memory().bytes_in_use());
  }
  const Pace& pace = subject_.pace(target);
  return {
      (timeout_seconds_ * (brief ? pace.brief_patience : pace.patience)) + work + (1e-6 * static_cast<double>(bytes)),
      (brief ? int64_t{32} << 20 : Patience{}.bytes) + (16 * bytes)};
}

std::vector<Verdict> Sandboxes::run(Side side, const Target& target, std::span<const Program> programs,
                                    Conditions conditions) {
  const Patience patience = patience_for(target, programs, conditions.brief);
  if (!conditions.fresh && conditions.fill == 0) return sandbox_for(side, target).check_all(programs, patience);
  Setup setup = setup_for(side, target);
  setup.fill = conditions.fill;
  return Sandbox(setup, budget_).check_all(programs, patience);
}

std::vector<Program> Sandboxes::nested_calls(const Target& target, const Program& program, Conditions conditions) {
  return sandbox_for(Side::Subject, target)
      .nested_calls(program, patience_for(target, {&program, 1}, conditions.brief));
}

std::vector<Verdict> Sandboxes::run_and_count(std::span<const Program> programs, Tally& tally) {
  Sandbox& sandbox = sandbox_for(Side::Subject, *subject_.target);
  sandbox.tally() = {};
  std::vector<Verdict> verdicts = run(Side::Subject, *subject_.target, programs, {});
  tally.add(sandbox.tally());
  if (std::ranges::any_of(verdicts, &Verdict::is_unsafe)) sandbox.reset();
  return verdicts;
}

std::vector<TensorCopy> Sandboxes::observe(const Program& program) {
  const Target& target = *subject_.target;
  return sandbox_for(Side::Subject, target).observe(program, patience_for(target, {&program, 1}, false));
}

}  // namespace stridefuzz
