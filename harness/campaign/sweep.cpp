#include "harness/campaign/sweep.h"

#include <fmt/format.h>

#include <map>
#include <utility>

#include "harness/campaign/examiner.h"
#include "harness/campaign/job_link.h"
#include "harness/campaign/supervisor.h"
#include "harness/generate/scope.h"

namespace stridefuzz {
namespace {

// A unit is one op. Jobs take the next one when they are done with theirs.
struct Queue {
  static constexpr size_t kScopeText = 120;
  std::atomic<size_t> taken;
  std::array<std::array<char, kScopeText>, kMaxOps> scopes;  // of the units that have begun
};

class SweepWork final : public Work {
 public:
  SweepWork(Trial& trial, OpPool ops, SweepScope scope)
      : trial_(trial),
        ops_(std::move(ops)),
        calls_(calls_per_op(scope) / (trial.setup().runs_in_callback() ? 1 : trial.setup().target->pace.sweep_share)) {}

  void perform(size_t /*job*/, const Shared<Slot>& shared, Channel& supervisor) override {
    Slot& slot = *shared;
    if (!trial_.setup().runs_in_callback()) return perform_in_batches(slot, supervisor);
    const std::unique_ptr<Judge> judge = start_target(trial_.setup(), Budget::small());
    Recorder recorder(*trial_.board(), slot);
    // After a crash the slot still names the unit, and the sweep goes on behind the program that caused it.
    if (slot.unit == 0) slot.unit = ++queue_->taken;
    for (; slot.unit <= ops_.size(); slot.unit = ++queue_->taken, slot.begun = 0) {
      const bool finished = visit_from(slot.unit, slot.begun, [&](const Program& program) {
        ++slot.begun;
        judge_and_report(*judge, recorder, program, slot, supervisor);
        return !slot.must_stop.load(std::memory_order_relaxed);
      });
      if (!finished) return;
    }
  }

  Program last_program(const Slot& slot) override {
    Program last;
    visit_from(slot.unit, slot.begun - 1, [&](const Program& program) {
      last = program;
      return false;
    });
    return last;
  }

  std::string progress(double /*seconds*/) const override {
    return fmt::format("op {} of {}", std::min(queue_->taken.load(), ops_.size()), ops_.size());
  }

  std::map<std::string, std::string> scopes() const {
    std::map<std::string, std::string> by_op;
    for (size_t i = 0; i < ops_.size(); ++i) by_op[ops_[i]->name] = queue_->scopes[i].data();
    return by_op;
  }

 private:
  // Even the lowest level may hold more programs than a slow target can afford. Then they are taken evenly.
  void perform_in_batches(Slot& slot, const Channel& supervisor) {
    const Setup& setup = trial_.setup();
    Examiner examiner(setup, trial_.run().options().timeout_seconds, *trial_.board(), slot, supervisor);
    std::vector<Program> batch;
    while (!slot.must_stop && (slot.unit = ++queue_->taken) <= ops_.size()) {
      int64_t total = 0;
      visit_from(slot.unit, 0, [&](const Program&) { return ++total > 0; });
      const int64_t every = total > 2 * calls_ ? total / calls_ : 1;
      int64_t count = 0;
      visit_from(slot.unit, 0, [&](const Program& program) {
        if (count++ % every != every / 2) {
          slot.tally.count_skip(*program.calls.back().op, "in the scope, but more than this target can afford");
        } else if (!examiner.avoids(signature_of_calls(program, Kind::Crash, Budget::small()))) {
          batch.push_back(program);
        }
        if (batch.size() == setup.target->pace.batch) examiner.examine(std::exchange(batch, {}));
        return !slot.must_stop;
      });
    }
    examiner.examine(batch);
    examiner.finish();
  }

  bool visit_from(size_t unit, int64_t first, const std::function<bool(const Program&)>& visit) const {
    const Op& op = *ops_[unit - 1];
    const std::vector<Block> blocks = plan_scope(op, calls_);
    std::string labels;
    for (const Block& block : blocks) labels += (labels.empty() ? "" : " ") + label_of(block);
    labels.copy(queue_->scopes[unit - 1].data(), Queue::kScopeText - 1);
    return std::all_of(blocks.begin(), blocks.end(), [&](const Block& block) {
      return enumerate(op, block, [&](const Program& program) { return first-- > 0 || visit(program); });
    });
  }

  Trial& trial_;
  OpPool ops_;
  int64_t calls_;
  Shared<Queue> queue_;
};

OpPool shard_of(const OpPool& ops, const JobOptions& jobs) {
  OpPool shard;
  for (size_t i = jobs.shard - 1; i < ops.size(); i += jobs.shards) shard.push_back(ops[i]);
  return shard;
}

}  // namespace

ExitCode sweep(const RunOptions& options, const JobOptions& jobs, SweepScope scope, std::optional<SweepLimit> limit) {
  Run run("sweep", options);
  run.take_shard(jobs);
  for (const Target* target : run.targets()) op_pool(*target, jobs.ops);
  run.console().line(scope_legend());
  for_each_trial(run, Budget::small(), [&](Trial& trial) {
    trial.review_findings();
    OpPool ops = shard_of(op_pool(*trial.setup().target, jobs.ops), jobs);
    if (limit && !ops.empty())
      std::rotate(ops.begin(), ops.begin() + static_cast<std::ptrdiff_t>(limit->start % ops.size()), ops.end());
    SweepWork work(trial, ops, scope);
    supervise(trial, work,
              {job_count(jobs),
               limit ? std::optional(limit->seconds / static_cast<double>(run.targets().size())) : std::nullopt,
               jobs.fail_fast});
    trial.close().scopes = work.scopes();
  });
  return run.finish();
}

}  // namespace stridefuzz
