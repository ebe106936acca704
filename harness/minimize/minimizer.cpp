#include "harness/minimize/minimizer.h"

#include <tuple>
#include <unordered_set>

#include "harness/cases/encoding.h"
#include "harness/generate/editing.h"
#include "harness/minimize/inline_operands.h"
#include "harness/minimize/neighbours.h"
#include "harness/minimize/passes.h"
#include "harness/minimize/weight.h"

namespace stridefuzz {
namespace {

constexpr int kNeighboursPerRound = 1200;

class Minimizer {
 public:
  Minimizer(Program program, Budget budget, const StillFails& still_fails)
      : best_(std::move(program)),
        budget_(budget),
        still_fails_(still_fails),
        neighbours_(*best_.calls.back().op, budget),
        marks_(features_of(best_, best_.calls.size() - 1, budget).marks()),
        rank_(rank(best_, marks_)) {}

  Program run() && {
    const Offer offer = [this](Program variant) { return consider(std::move(variant)); };
    bool progress = true;
    while (progress) {
      progress = try_inlining();
      for (const Pass pass : shrinking_passes()) {
        while (pass(Program(best_), offer)) progress = true;
      }
      // Where several arguments must change together, only a fresh draw gets further.
      for (int i = 0; i < kNeighboursPerRound && !progress; ++i) progress = consider(neighbours_.next(best_));
    }
    return std::move(best_);
  }

 private:
  using Rank = std::tuple<int, int, int64_t>;

  static Rank rank(const Program& program, const Features& marks) {
    return {count_op_calls(program), marks.count(), weight(program)};
  }

  bool try_inlining() {
    if (count_op_calls(best_) == 1) return false;
    const auto inlined = [&](bool keep_values) {
      return inline_operands(best_, budget_, keep_values).value_or(Program{});
    };
    return consider(inlined(false)) || consider(inlined(true));
  }

  bool consider(Program variant) {
    remove_unused_declarations(variant);
    const std::optional<Features> features = neighbours_.features(variant);
    if (!features || !marks_.includes(features->marks())) return false;
    const Rank variant_rank = rank(variant, features->marks());
    if (variant_rank >= rank_ || !tried_.insert(encode_program(variant)).second || !still_fails_(variant)) return false;
    best_ = std::move(variant);
    marks_ = features->marks();
    rank_ = variant_rank;
    return true;
  }

  Program best_;
  Budget budget_;
  const StillFails& still_fails_;
  Neighbours neighbours_;
  Features marks_;
  Rank rank_;
  std::unordered_set<std::string> tried_;
};

}  // namespace

Program minimize(Program program, Budget budget, const StillFails& still_fails) {
  return Minimizer(std::move(program), budget, still_fails).run();
}

}  // namespace stridefuzz
