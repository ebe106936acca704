// The calls of ops without a rule that one job makes. Invalid ones may crash, so they run in a sandbox, which is cheap
// to start again, and not in libFuzzer's process.
#pragma once

#include "harness/findings/signature.h"
#include "harness/generate/sample_mutator.h"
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
  SampledCalls(const OpPool& pool, RecordedSamples recorded, uint64_t seed, Sandboxes sandboxes);

  bool has_ops() const { return !mutator_.pool().empty(); }

  // From now on. Both must outlive this.
  void vary_usage(const Target& target, Random& random);

  void ignore_blocks() { follows_blocks_ = false; }

  // The generator learns only between batches, so the first ones are small if there are few ops.
  size_t most_for_a_batch() const { return std::max(mutator_.pool().size(), made_); }

  struct Batch {
    std::vector<Program> programs;
    std::vector<Verdict> verdicts;
  };

  // Makes and runs `count` programs, less those that are steered around.
  Batch run(size_t count, Tally& tally);

  // One program for each op that has had no valid call yet.
  void probe(Tally& tally);

  void steer_around(const Signature& signature) { dangers_[signature.op_index].push_back(signature); }
  void look_closer_at(const Op& op) { mutator_.look_closer_at(op); }
  std::vector<LastExcuse> excuses() const;

 private:
  bool is_dangerous(const Program& program) const;
  Batch run(std::vector<Program> made, Tally& tally);

  SampleMutator mutator_;
  Sandboxes sandboxes_;  // its own, since an invalid call may spoil the heap for any later one
  std::function<void(Program&)> draw_usage_ = [](Program&) {};
  size_t made_ = 0;
  bool follows_blocks_ = true;
  // By op.
  std::vector<std::vector<Signature>> dangers_;
  std::vector<std::string> excuses_;
  std::vector<bool> is_valid_;
};

}  // namespace stridefuzz
