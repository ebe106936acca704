#include "harness/campaign/sweep.h"

#include <fmt/format.h>

#include <map>
#include <utility>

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
  SweepWork(const Setup& setup, const OpPool& ops, SweepScope scope, SampleLines recorded, size_t jobs)
      : setup_(setup),
        ops_(with_rule(ops, true)),
        unruled_(with_rule(ops, false)),
        recorded_(std::move(recorded)),
        jobs_(jobs),
        calls_(calls_per_op(scope) / setup.tuning().sweep_share) {}

  bool has_unruled_ops() const override { return !unruled_.empty(); }

  void perform(size_t job, JobState& state, Channel& channel) override {
    OpPool part;
    for (size_t i = job; i < unruled_.size(); i += jobs_) part.push_back(unruled_[i]);
    SamplePool samples = sample_pool_for(part, recorded_, 0);
    ProgramSink sink(setup_, !ops_.empty(), state, &channel, &samples);
    // After a crash the state still names the unit, and the sweep goes on behind the program that caused it.
    if (state.unit == 0) state.unit = ++queue_->taken;
    for (; state.unit <= ops_.size(); state.unit = ++queue_->taken, state.begun = 0) {
      const int64_t every = stride_for(state.unit);
      const bool finished = visit_from(state.unit, state.begun, [&](const Program& program) {
        if (state.begun++ % every == every / 2) {
          sink.put(program);
        } else {
          state.progress.tally.count_skip(*program.calls.back().op,
                                          "in the scope, but more than this target can afford");
        }
        return !state.must_stop.load(std::memory_order_relaxed);
      });
      if (!finished) return;
    }
    sink.flush();
    // Without a rule there is no scope to go through, so each op gets a fixed series of calls.
    for (int64_t left = std::ssize(samples.pool()) * sampled_calls(); left > 0 && !state.must_stop; --left) {
      const Draw draw = samples.next();
      sink.put_with_samples(program_of(samples.laid_out(draw)), draw);
      sink.take_leads();
    }
    if (!state.must_stop) sink.flush();
  }

  Program last_program(const JobState& state) override {
    Program last;
    visit_from(state.unit, state.begun - 1, [&](const Program& program) {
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
    for (const Op* op : unruled_) by_op[op->name] = fmt::format("no rule: about {} drawn calls", sampled_calls());
    return by_op;
  }

 private:
  int64_t sampled_calls() const { return std::max<int64_t>(calls_ / 100, 8); }

  // Even the lowest level may hold more programs than a slow target can afford. Then they are taken evenly.
  int64_t stride_for(size_t unit) const {
    int64_t total = 0;
    if (setup_.tuning().sweep_share > 1) visit_from(unit, 0, [&](const Program&) { return ++total > 0; });
    return total > 2 * calls_ ? total / calls_ : 1;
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

  const Setup& setup_;
  OpPool ops_;
  OpPool unruled_;
  SampleLines recorded_;
  size_t jobs_;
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
  run.check_ops(jobs.ops);
  run.check_before_beginning([&] { run.console().line(scope_legend()); });
  for_each_target(run, Budget::small(), [&](TargetRun& target) {
    target.review_findings();
    OpPool ops = shard_of(op_pool(*target.setup().target, jobs.ops), jobs);
    if (limit && !ops.empty())
      std::rotate(ops.begin(), ops.begin() + static_cast<std::ptrdiff_t>(limit->start % ops.size()), ops.end());
    SweepWork work(target.setup(), ops, scope, run.samples_for(ops, target.setup()), job_count(jobs));
    supervise(target, work,
              {job_count(jobs),
               limit ? std::optional(limit->seconds / static_cast<double>(run.targets().size())) : std::nullopt,
               jobs.fail_fast});
    target.close(ops).scopes = work.scopes();
  });
  return run.finish();
}

}  // namespace stridefuzz
