// Judges a target that runs a program as one function.
#pragma once

#include <memory>

#include "harness/compare/judge.h"
#include "harness/compare/staging.h"

namespace stridefuzz {

class WholeJudge final : public Judge {
 public:
  WholeJudge(std::unique_ptr<Runner> runner, const Target& target, Budget budget)
      : runner_(std::move(runner)), target_(target), budget_(budget) {}

  // A divergence is placed at the program's last call.
  Verdict check(const Program& program, Watcher& watcher) override { return check_all({&program, 1}, watcher).front(); }
  std::vector<Verdict> check_all(std::span<const Program> programs, Watcher& watcher) override;

 private:
  Verdict judge(const Staged& staged, std::span<const Task> tasks, std::span<std::vector<Snapshot>> snapshots,
                Watcher& watcher) const;
  Verdict compare(const Turn& turn, Snapshot& snapshot, std::string_view& excuse) const;

  std::unique_ptr<Runner> runner_;
  const Target& target_;
  Budget budget_;
};

}  // namespace stridefuzz
