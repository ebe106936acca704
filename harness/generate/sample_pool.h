// Where the generator gets the arguments of ops that have no rule. The pool keeps the calls that proved valid, and
// varies their arguments and layouts.
#pragma once

#include <deque>
#include <functional>
#include <queue>

#include "harness/generate/op_classes.h"
#include "harness/generate/random.h"
#include "harness/generate/sample.h"

namespace stridefuzz {

using OpPool = std::vector<const Op*>;

// What the generator learns from running a program's last call without a rule.
struct Feedback {
  enum class Result : uint8_t { Valid, Invalid, Fatal };

  Result result = Result::Invalid;
  std::vector<Shape> outputs;  // of a valid call
  bool reached_new_code = false;
  bool has_run = false;  // the target has neither refused the program nor died of it
  // Encoded, with eager's results. Only if it has reached new code, or is the first valid call of its op.
  std::string worth_keeping;
  std::optional<uint64_t> layout_seed;  // of a further layout, if it was that which reached new code

  auto fields() { return std::tie(result, outputs, reached_new_code, has_run, worth_keeping, layout_seed); }
};

// A call that is yet to be tried.
struct Draw {
  Sample sample;  // before it is laid out
  uint64_t layout_seed = 0;
};

struct RecordedSamples {
  std::function<std::vector<Sample>(const Op&)> of;
  OpPool of_scripts;  // the ops that the user's scripts call
  OpPool of_modules;  // those that PyTorch's modules call
};

class SamplePool {
 public:
  // Of a `trusting` op, which does not check its arguments, it varies only layouts and floating dtypes. It leaves out
  // those for which no overload has a sample.
  SamplePool(const OpPool& pool, const OpPool& trusting, RecordedSamples recorded, uint64_t seed);

  // For a target that can afford few calls, and whose kernels differ most at the widths of vectors.
  void favour_vector_sizes() { favours_vector_sizes_ = true; }

  const OpPool& pool() const { return pool_; }

  // Of the op that has cost least so far, or of this one.
  Draw next();
  Draw next_of(const Op& op);
  Sample laid_out(Draw draw) const;

  // The ops that chains draw from.
  struct Sorts {
    std::array<OpPool, kComputationCount> computing;
    OpPool writing;
    OpPool of_the_user;
  };
  const Sorts& sorts() const { return sorts_; }
  // A call that may take the tensor for its first operand, with random layouts for its others.
  std::optional<Sample> call_on(const Tensor& tensor, const Op& op, Random& random);
  // One op that the target does not support costs a whole program, so the ops of such programs are drawn less often.
  void learn_from_chain(const Program& program, bool has_run);
  float chance_to_run(const Program& program) const;
  bool tends_to_run(const Op& op, Random& random) const;
  // Whether its operands may come from other calls.
  bool takes_any_operands(const Op& op) const {
    return !entries_[op.index].is_trusting && entries_[op.index].deaths == 0;
  }

  // Where there is one bug there are mostly more, so the op and its relatives get a run of turns.
  void look_closer_at(const Op& op);

  // A call that has reached new code is kept, and varied in further turns.
  void learn(Draw draw, const Feedback& feedback);

 private:
  // A valid sample that was the first to reach some code.
  struct Lead {
    size_t index = 0;
    uint64_t layout_seed = 0;  // on other sizes too, it mostly gives the same kinds of layout
  };

  struct Entry {
    const Op* op = nullptr;
    std::optional<std::vector<Sample>> recorded;
    size_t recorded_tried = 0;
    std::vector<Sample> valid;
    std::vector<Lead> leads;
    std::optional<OpPool> relatives;
    int64_t failures = 0;  // before the first valid call
    int64_t deaths = 0;
    int64_t debt = 0;  // cost that has yet to delay its next turn
    bool is_favoured = false;
    bool is_trusting = false;
    int closer_looks = 0;
    int64_t chains = 1;
    int64_t chains_run = 1;
  };

  void sort_ops();
  Entry& entry_of(const Op& op);
  const std::vector<Sample>& recorded_for(Entry& entry);
  const OpPool& relatives_for(Entry& entry);
  const Sample* donor_for(Entry& entry);
  void adopt_samples_of_overloads(Entry& entry);
  Sample choose(Entry& entry);
  Sample like_a_sample(Entry& entry);
  Sample varied(Sample sample, const Entry& entry, bool at_least_once);
  Draw follow(Lead lead, Entry& entry);
  Draw draw_for(Sample sample, Entry& entry, uint64_t layout_seed);

  OpPool pool_;
  RecordedSamples recorded_;
  Random random_;
  std::vector<Entry> entries_;  // by op, for relatives outside the pool too
  using Turn = std::pair<int64_t, size_t>;
  std::priority_queue<Turn, std::vector<Turn>, std::greater<>> turns_;
  bool favours_vector_sizes_ = false;
  int64_t cost_of_others_ = 1;  // of a turn of an op that no script calls
  std::deque<const Op*> closer_looks_;
  std::deque<std::pair<const Op*, Lead>> fresh_leads_;  // once for each turn
  Sorts sorts_;
};

}  // namespace stridefuzz
