// The part of a target's run that chooses its baseline, and starts both sides.
#include <fmt/format.h>

#include "harness/campaign/target_run.h"
#include "harness/os/interrupt.h"
#include "harness/worker/libtorch.h"
#include "harness/worker/wire.h"

namespace stridefuzz {
namespace {

// Those to try, in order, until one can run.
std::vector<Baseline> baselines_for(const Target& target, const RunOptions& options) {
  using enum Baseline;
  if (!options.against.empty() && !options.against_pinned && !target.file.empty()) return {Given};
  std::vector<Baseline> all;
  // A target's file is the code that is judged, so only what it is built on can be its baseline.
  if (target.file.empty() && (!options.against.empty() || !options.libraries.empty()))
    all.push_back(options.against.empty() || options.against_pinned ? Implied : Given);
  // The target may exist only in the PyTorch that is judged.
  const bool is_brought = target.is_named_by_user() && !options.libraries.empty();
  const bool is_installed = target.name.starts_with("compile:") && (options.against.empty() || options.against_pinned);
  if (is_brought || is_installed) all.push_back(LayerBelow);
  if (all.empty() || options.against_pinned) all.push_back(None);
  return all;
}

const Target& layer_below(const Target& target) {
  const Target& layer = target_named(target.layers.empty() ? "eager" : target.layers.back());
  return target.style == Style::Whole ? as_whole(layer, target.turns) : layer;
}

}  // namespace

// Both sides run in Python or both in libtorch, since the two differ even in one release.
Baseline TargetRun::start(const Target& target, Budget budget, bool is_python_given) {
  const RunOptions& options = run_.options();
  const bool in_python = is_python_given || !run_.runs_in_libtorch(target);
  const std::vector<Baseline> kinds =
      run_.has_baseline() ? baselines_for(target, options) : std::vector{Baseline::None};
  setup_ = {&target, options.libraries, -1, in_python ? "" : libtorch_version()};
  setup_.device = is_a_device(target) ? "" : options.device;
  std::optional<Setup> baseline;
  const auto launch_baseline = [&](Baseline kind) {
    baseline_worker_.reset();
    if (kind == Baseline::None) return baseline.reset();
    const bool is_below = kind == Baseline::LayerBelow;
    baseline = {is_below ? &layer_below(target) : &target, {}, -1, setup_.release};
    baseline->device = setup_.device;
    const bool is_own = options.against.empty() || (is_below && options.against_pinned);
    if (in_python)
      baseline_worker_ =
          std::make_unique<Worker>(Python{is_own ? python_.executable : options.against, python_.code}, *baseline);
    if (!in_python && !is_own) baseline->plugin = run_.plugin_of_baseline();
  };
  if (in_python) worker_ = std::make_unique<Worker>(python_, setup_, options.hub_fd);
  auto kind = kinds.begin();
  launch_baseline(*kind);
  if (in_python) worker_->await(setup_);
  Sandbox(setup_, budget).start();
  if (in_python && (is_python_given || run_.has_ops_in_python()))
    run_.list_ops_by([this] { return ops_of_worker(setup_); });
  unruled_ops();
  while (baseline) {
    try {
      if (in_python) baseline_worker_->await(*baseline);
      const std::string release = Sandbox(*baseline, budget).start();
      against_ = fmt::format("{} on PyTorch {}{}", baseline->target->name,
                             baseline->plugin.empty() ? baseline->release : release,
                             options.libraries.empty() ? "" : " without the load");
      break;
    } catch (const TargetError& error) {
      if (++kind == kinds.end() || interrupted()) throw TargetError(fmt::format("in the baseline, {}", error.what()));
      if (*kind == Baseline::None)
        run_.console().line(fmt::format("the pinned PyTorch cannot run {}, so this is a hunt", target.name));
      launch_baseline(*kind);
    }
  }
  sandboxes_ = std::make_unique<Sandboxes>(setup_, baseline, budget, options.timeout_seconds);
  return *kind;
}

}  // namespace stridefuzz
