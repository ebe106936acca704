// Executes programs on a target that runs each as one function.
#pragma once

#include "harness/oracle/eager_side.h"
#include "harness/oracle/end_state.h"

namespace stridefuzz {

class WholeExecutor final : public Executor {
 public:
  WholeExecutor(std::unique_ptr<Runner> runner, StartEager session, StartEagerRunner eager_runner, const Target& target,
                Budget budget)
      : runner_(std::move(runner)),
        eager_(std::move(session), std::move(eager_runner), budget),
        target_(target),
        budget_(budget) {}

  // A divergence is placed at the last call that runs.
  Verdict check(const Program& program, Monitor& monitor) override { return check_all({&program, 1}, monitor).front(); }
  std::vector<Verdict> check_all(std::span<const Program> programs, Monitor& monitor) override;

 private:
  // One program of a batch.
  struct Trial {
    Staged staged;
    Verdict verdict;
    std::vector<Task> tasks;
    // If it trains or has calls without a rule: how to run it on eager, and its end there.
    std::optional<Runs> eager;
    Snapshot on_eager;
    bool has_plain_values = false;
    std::optional<OnPlainValues> on_plain_values;  // it costs a compile, so all turns share one
  };

  std::vector<Verdict> check_programs(std::span<const Program> programs, Monitor& monitor, bool has_plain_values);
  Trial prepare(const Program& program, Monitor& monitor);
  std::string_view run_on_eager(Trial& trial, Monitor& monitor);
  // Each gives the reason if the program is skipped.
  std::string judge(Trial& trial, std::span<std::vector<Snapshot>> snapshots, Monitor& monitor);
  std::string judge_training(Trial& trial, std::span<Snapshot> turns, Monitor& monitor);
  Divergences compare_end(Trial& trial, const EndState& end, const Snapshot& observed, Monitor& monitor);
  OnPlainValues check_on_plain_values(const Program& program, Monitor& monitor);
  bool refuses_the_twin(const Program& program);

  std::unique_ptr<Runner> runner_;
  EagerSide eager_;
  const Target& target_;
  Budget budget_;
};

}  // namespace stridefuzz
