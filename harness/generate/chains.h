// Builds programs as models have them: valid calls of any ops, which read each other's results and write in between.
#pragma once

#include "harness/generate/draft.h"
#include "harness/generate/sample_pool.h"

namespace stridefuzz {

// What the generator cannot know by itself.
struct Probes {
  ResultsOf results_of = likely_results;
  // Whether the target would run every call of the program.
  std::function<bool(const Program&)> is_run_whole = [](const Program&) { return true; };
};

class ChainBuilder {
 public:
  // `pool` has the ops with a rule, and `samples`, which may be null, those without.
  ChainBuilder(Random& random, Draft& draft, const OpPool& pool, SamplePool* samples, Probes probes);

  // Appends calls until the draft is full, or the tries run out. With `with_samples`, some have no rule.
  void extend(bool with_samples);

  // For a target whose only layout beside the contiguous one is channels-last.
  void prefer_four_dims() { weight_of_four_dims_ = 200; }

 private:
  enum Step : uint8_t { View, Write, Copy, WriteBack, Sampled };

  void declare_first_inputs();
  Ints first_sizes();
  std::optional<Operand> any_subject();
  std::optional<int32_t> take(Step step, const Operand& subject, bool with_samples);
  std::optional<int32_t> add_ruled(Step step, Ref subject);
  std::optional<int32_t> add_sampled(const Operand& subject, bool must_write);
  bool keeps_values_defined(const Call& call) const;
  bool is_worth_keeping(int32_t position, const Operand& subject);
  void shrink_values();

  Random& random_;
  Draft& draft_;
  SamplePool* samples_;
  Probes probes_;
  int weight_of_four_dims_ = 32;
  std::array<OpPool, WriteBack + 1> ruled_;  // by step
};

}  // namespace stridefuzz
