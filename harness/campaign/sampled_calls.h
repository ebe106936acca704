// Runs programs that have ops without a rule. An invalid call may crash, so they run in a sandbox, which is cheap to
// start again, and never in libFuzzer's process.
#pragma once

#include "harness/findings/hazard.h"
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
      : sandboxes_(std::move(sandboxes)), excuses_(op_count()), is_valid_(op_count()), is_unsafe_(op_count()) {}

  struct Batch {
    std::vector<Program> programs;
    std::vector<Verdict> verdicts;
    std::vector<Feedback> feedback;
  };

  Batch run(std::vector<Program> programs, Tally& tally);
  // Checks the batch's valid calls in further layouts, and adds those that diverge to its programs and verdicts. A
  // hazard's op gets none, since only the fuzzer steers around it.
  void relay(Batch& batch, std::span<const Hazard> hazards, uint64_t seed, Tally& tally);
  // Runs the draws, and teaches their pool.
  Batch try_out(std::vector<Draw> draws, SamplePool& samples, Tally& tally);

  bool has_had_valid_call(const Op& op) const { return is_valid_[op.index]; }
  std::vector<LastExcuse> excuses() const;

 private:
  Feedback feedback_of(const Program& program, const Verdict& verdict);

  Sandboxes sandboxes_;  // its own, since an invalid call may spoil the heap for any later one
  // By op.
  std::vector<std::string> excuses_;
  std::vector<bool> is_valid_;
  std::vector<bool> is_unsafe_;  // a call has cost a process
};

}  // namespace stridefuzz
