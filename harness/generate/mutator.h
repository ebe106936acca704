// Generates, mutates and crosses programs. It knows an op by its roles if it has a rule, and else by its samples.
// It runs each rule on layouts alone. The check runs it again with values, since libFuzzer must have the whole input
// before that runs.
#pragma once

#include "harness/generate/chains.h"

namespace stridefuzz {

// Every op that is no declaration.
OpPool all_callable_ops();

// How programs are built for a target.
struct ProgramShape {
  int most_calls = kMaxGeneratedCalls;
  // Calls mostly work on each other's results, and the program names what it returns. This suits a target that sees
  // few programs, or only their ends.
  bool chained = false;
  // Of a chain, in which all calls are valid. It is long only where the target runs the calls together.
  int longest_chain = 4;
  // For a target that can be handed only such inputs: contiguous or channels-last ones, or those in any order.
  bool dense_inputs = false;
  bool in_any_order = false;
};

// A program that it returns is well formed, and is valid until the next call.
class Mutator {
 public:
  // `pool` has the ops with a rule, and `samples` those without. It must outlive this.
  explicit Mutator(OpPool pool, ProgramShape shape = {}, SamplePool* samples = nullptr, Probes probes = {});

  // A program with ops that have no rule. Mostly it tries one call, whose draw it leaves in `tried`. Otherwise it is a
  // chain, which may go on from the calls of `parent`.
  const Program& explore(uint64_t seed, const Program* parent, std::optional<Draw>& tried);

  // These make only calls that have a rule.
  const Program& generate(uint64_t seed, int calls);

  const Program& generate_chain(uint64_t seed);

  const Program& generate_one(const Op& op, uint64_t seed);

  // Mostly keeps one call with what leads to it, and adds variations of that call: the one at `focus`, if given.
  // Sometimes edits the whole program instead. Then adds new calls. Calls of ops outside the pool are dropped.
  const Program& mutate(const Program& parent, uint64_t seed, std::optional<size_t> focus = std::nullopt);

  // The start of one program, then calls of the other, some of which take over the first one's tensors.
  const Program& cross(const Program& first, const Program& second, uint64_t seed);

  // Edits one call or input, and adds no call.
  const Program& vary(const Program& parent, uint64_t seed);

 private:
  enum class Edit : uint8_t { Keep, Drop, Redraw, ChangeOp, Nudge, InsertBefore, Relay, Borrow };

  void start(uint64_t seed);
  const Program& finish();
  const Program& as_the_target_takes(Program& program);
  void append_calls(int64_t count);
  void append_chain(int64_t count);
  void start_chain();
  void choose_returns(Program& program);
  const Op& any_op();
  void edit_all(const Program& parent);
  void explore_around(const Program& parent, size_t focus);
  void add_variation(Call call);

  template <typename Placer>
  // Hands the first `count` calls, with their Refs moved, to `place`, which says where the result now is.
  void copy(const Program& parent, size_t count, Placer place, const std::vector<bool>* only = nullptr);
  std::optional<Ref> apply(Edit edit, Call call);
  Edit any_edit(const Call& call);
  std::optional<Ref> add(Call call);
  std::optional<Ref> add_if_valid(Call call);
  void nudge(Call& call);

  OpPool pool_;
  ProgramShape shape_;
  SamplePool* samples_;
  Program lone_;
  std::array<OpPool, 3> by_class_;  // views, writes to the first operand, and the rest
  std::vector<bool> in_pool_;
  // New calls come from a few ops at a time: that keeps caches warm, and makes programs in which ops meet repeatedly.
  std::array<const Op*, 6> swarm_{};
  uint64_t programs_ = 0;
  Random random_{0};
  Draft draft_{random_, shape_.most_calls};
  ChainBuilder chains_;
  std::vector<std::optional<Ref>> moved_;  // where each call of the parent went
};

}  // namespace stridefuzz
