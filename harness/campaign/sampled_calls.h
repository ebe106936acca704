// Runs programs that have ops without a rule. An invalid call may crash, so they run in a sandbox, which is cheap to
// start again, and never in libFuzzer's process.
#pragma once

#include "harness/findings/signature.h"
#include "harness/generate/sample_pool.h"
#include "harness/worker/testbed.h"

namespace stridefuzz {

// Why an op has had no valid call.
struct LastExcuse {
  size_t op = 0;
  std::string text;

  auto fields() { return std::tie(op, text); }
};

class SampledCalls {
 public:
  explicit SampledCalls(Sandboxes sandboxes)
      : sandboxes_(std::move(sandboxes)), dangers_(op_count()), excuses_(op_count()), is_valid_(op_count()) {}

  struct Batch {
    std::vector<Program> programs;  // less those that are steered around
    std::vector<Verdict> verdicts;
    std::vector<Lesson> lessons;  // for every program that was given
  };

  Batch run(std::vector<Program> programs, Tally& tally);
  // Runs the draws, and teaches their pool.
  Batch try_out(std::vector<Draw> draws, SamplePool& samples, Tally& tally);

  void steer_around(const Signature& signature) { dangers_[signature.op_index].push_back(signature); }
  bool has_had_valid_call(const Op& op) const { return is_valid_[op.index]; }
  std::vector<LastExcuse> excuses() const;

 private:
  bool is_dangerous(const Program& program) const;
  Lesson lesson_of(const Program& program, const Verdict& verdict);

  Sandboxes sandboxes_;  // its own, since an invalid call may spoil the heap for any later one
  // By op.
  std::vector<std::vector<Signature>> dangers_;
  std::vector<std::string> excuses_;
  std::vector<bool> is_valid_;
};

}  // namespace stridefuzz
