// Executes programs on a target that runs each as one function.
#pragma once

#include "harness/target/staging.h"

namespace stridefuzz {

class WholeExecutor final : public Executor {
 public:
  WholeExecutor(std::unique_ptr<Runner> runner, const Target& target, Budget budget)
      : runner_(std::move(runner)), target_(target), budget_(budget) {}

  // A divergence is placed at the last call that runs.
  Verdict check(const Program& program, Monitor& monitor) override { return check_all({&program, 1}, monitor).front(); }
  std::vector<Verdict> check_all(std::span<const Program> programs, Monitor& monitor) override;

 private:
  Verdict judge(const Staged& staged, std::span<const Task> tasks, std::span<std::vector<Snapshot>> snapshots,
                Monitor& monitor) const;
  Divergences compare_turn(const Program& program, int64_t number, Snapshot& observed, std::string_view& excuse) const;

  std::unique_ptr<Runner> runner_;
  const Target& target_;
  Budget budget_;
};

}  // namespace stridefuzz
