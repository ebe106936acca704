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

 private:
  // The ops among which the next call is drawn.
  struct Step {
    OpPool ruled;
    OpPool sampled;
    int weight = 0;
    bool writes_back = false;
    std::optional<size_t> kind;  // in `times_made_`
  };

  void declare_first_inputs();
  Ints first_sizes();
  std::optional<Operand> any_subject();
  const Step* any_step(bool with_samples, bool has_a_kind);
  std::span<int> times_made_after(Ref subject);
  const Step* next_step(std::span<const int> times_made, bool with_samples);
  std::optional<Operand> target_for(const Operand& source);
  std::optional<Operand> in_another_rank(const Operand& subject);
  std::optional<int32_t> take(const Step& step, std::optional<Operand> operand, bool with_samples, bool is_retry);
  bool keeps_values_defined(const Call& call) const;
  bool is_worth_keeping(int32_t position, const Operand& subject);
  void shrink_values();

  Random& random_;
  Draft& draft_;
  SamplePool* samples_;
  Probes probes_;
  std::vector<Step> steps_;  // the first makes views
  // How often each kind of call has followed each pair of kinds. The kinds are the computations, and a write.
  static constexpr size_t kWrite = kComputationCount;
  std::array<std::array<std::array<int, kWrite + 1>, kWrite + 1>, kWrite + 1> times_made_{};
};

}  // namespace stridefuzz
