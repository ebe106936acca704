// Executes programs on a target that runs each as one function.
#pragma once

#include "harness/oracle/staging.h"
#include "harness/oracle/twin.h"

namespace stridefuzz {

class WholeExecutor final : public Executor {
 public:
  WholeExecutor(std::unique_ptr<Runner> runner, StartEager eager, const Target& target, Budget budget)
      : runner_(std::move(runner)), eager_(std::move(eager)), target_(target), budget_(budget) {}

  // A divergence is placed at the last call that runs.
  Verdict check(const Program& program, Monitor& monitor) override { return check_all({&program, 1}, monitor).front(); }
  std::vector<Verdict> check_all(std::span<const Program> programs, Monitor& monitor) override;

 private:
  std::vector<Verdict> check_programs(std::span<const Program> programs, Monitor& monitor, bool has_plain_values);
  OnPlainValues check_on_plain_values(const Program& program, Monitor& monitor);
  OutputValues eager_gradients(Task task, const Variation& variation);
  Verdict judge(const Staged& staged, std::span<const Task> tasks, std::span<std::vector<Snapshot>> snapshots,
                Monitor& monitor);
  Verdict judge_training(const Staged& staged, const Task& task, std::span<const Snapshot> turns, const Rerun& rerun,
                         Monitor& monitor);
  std::string_view start_twin(const Program& program, Monitor& monitor, std::optional<TwinCheck>& check);
  bool refuses_the_twin(const Program& program);
  Verdict judge_by_twin(const Staged& staged, TwinCheck& check, std::span<const Task> tasks,
                        std::span<std::vector<Snapshot>> snapshots, const Rerun& rerun, Monitor& monitor);
  Divergences compare_turn(const Program& program, int64_t number, Snapshot& observed, std::string_view& excuse) const;

  std::unique_ptr<Runner> runner_;
  LazySession eager_;
  const Target& target_;
  Budget budget_;
};

}  // namespace stridefuzz
