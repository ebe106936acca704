// Experiments on a program that diverges: who else shows the same, and how often it does.
#pragma once

#include "harness/findings/rate.h"
#include "harness/findings/signature.h"
#include "harness/worker/testbed.h"

namespace stridefuzz {

// Any byte would do to fill unused memory.
inline constexpr uint8_t kFill = 0x5b;

// A program, and how its last call diverges, the worst first.
struct Hit {
  Program program;
  Divergences divergences;

  const Divergence& worst() const { return divergences.front(); }
};

// One for each call that diverges.
std::vector<Hit> hits_of(const Program& program, const Verdict& verdict, const Target& target, Budget budget);

// The programs that ran before or with a hit's own.
struct BatchMates {
  std::vector<Program> programs;
  size_t place = 0;  // of the hit's among them
};

// Leaves out those that reach outside their memory, which are findings of their own and may spoil any other.
BatchMates batch_mates_of(size_t position, std::span<const Program> programs, std::span<const Verdict> verdicts,
                          const Target& target);

// A target in one PyTorch.
struct Observer {
  Side side = Side::Subject;
  const Target* target = nullptr;
};

// Those of `ours` that `theirs` does not show just so. A baseline must refuse in the same words, while another target
// may have its own.
Divergences without_the_same(Divergences ours, const Divergences& theirs, Side side = Side::Baseline);

// Whether `theirs` has a divergence that could equal `ours` but for the contents of uninitialised memory.
bool has_lookalike(const Divergence& ours, const Divergences& theirs);

class Experiments {
 public:
  Experiments(Testbed& testbed, Budget budget) : testbed_(testbed), budget_(budget) {}

  // How the last call of each diverges.
  std::vector<Divergences> run(Observer observer, std::span<const Program> programs, Conditions conditions = {});
  Divergences run_one(Observer observer, const Program& program, Conditions conditions = {}) {
    return run(observer, {&program, 1}, conditions).front();
  }

  // What `own` shows of the hit and `other` does not. Memory that nobody wrote has no value to compare, so where both
  // diverge at one place, they run again with other contents in it. What then changes counts as the same.
  Divergences beyond(const Hit& hit, Observer own, Observer other, const Divergences& theirs);
  Divergences beyond(const Hit& hit, Observer own, Observer other) {
    return beyond(hit, own, other, run_one(other, hit.program));
  }

  // The program up to each of its earlier calls.
  std::vector<Program> prefixes(const Program& program) const;

  // How often its last call diverges in fresh processes, as far as a few seconds tell.
  Rate rate_of(Observer observer, const Program& program);

  // While it lives, a program agrees only if it does so this often.
  class Repeating {
   public:
    Repeating(Experiments& experiments, int64_t runs)
        : experiments_(experiments), before_(std::exchange(experiments.runs_, runs)) {}
    Repeating(const Repeating&) = delete;
    Repeating& operator=(const Repeating&) = delete;
    ~Repeating() { experiments_.runs_ = before_; }

   private:
    Experiments& experiments_;
    int64_t before_;
  };
  int64_t runs() const { return runs_; }

  Testbed& testbed() { return testbed_; }
  // Programs that it has run so far.
  int64_t tries() const { return tries_; }

 private:
  Testbed& testbed_;
  Budget budget_;
  int64_t tries_ = 0;
  int64_t runs_ = 1;
};

}  // namespace stridefuzz
