#include "harness/minimize/frugal_minimizer.h"

#include <bit>
#include <map>
#include <unordered_set>

#include "harness/cases/encoding.h"
#include "harness/compare/staging.h"
#include "harness/generate/editing.h"
#include "harness/generate/reshaping.h"
#include "harness/identify/signature.h"
#include "harness/minimize/end_state_passes.h"
#include "harness/minimize/fitting_outs.h"
#include "harness/minimize/inline_operands.h"
#include "harness/minimize/plainer_ops.h"
#include "harness/minimize/weight.h"

namespace stridefuzz {
namespace {

constexpr int kFewNeighbours = 200;
// Beyond this a case is of real size, and making it smaller pays for itself.
constexpr int64_t kLargeBytes = 4096;

struct Candidate {
  Program program;
  std::tuple<bool, int, int, int, size_t> shape;  // large, calls, elaborateness, marks, returned tensors
  int64_t weight = 0;
  FeatureBits marks = 0;  // of any argument of any call
  bool is_random = false;
  std::string group;  // equal for variants that would give the same signature
};

class FrugalMinimizer {
 public:
  FrugalMinimizer(const Target& target, Budget budget, Shrinking shrinking, const WhichFail& which_fail)
      : target_(target),
        budget_(budget),
        shrinking_(shrinking),
        which_fail_(which_fail),
        polish_left_(target.pace.polish) {}

  Program run(const Program& program) {
    std::optional<Candidate> best = measure(program);
    if (!best) return program;
    while (std::optional<Candidate> better = first_failing(choose(gather(*best), *best), *best))
      best = std::move(better);
    return std::move(best->program);
  }

 private:
  bool is_sound(const Program& program) {
    reference_.run(program);
    for (size_t i = 0; i < program.calls.size(); ++i) {
      const Status status = reference_.outcome(i).status;
      if (status == Status::Skipped || (status == Status::Refused && program.calls[i].op->is_declaration()))
        return false;
    }
    return !program.calls.empty() && !program.calls.back().op->is_declaration();
  }

  std::optional<Candidate> measure(Program program) {
    if (!is_well_formed(program)) return std::nullopt;
    remove_unused_declarations(program);
    if (target_.style == Style::Whole) program = stage(program, target_, budget_).program;
    if (!is_sound(program)) return std::nullopt;
    const Signature signature = essence_of(signature_of_calls(program, Kind::Crash, budget_));
    Candidate made{{}, {}, weight(program)};
    int marks = 0;
    for (size_t i = 0; i < signature.call_count(); ++i) {
      const Features& features = signature.call(i).needs;
      for (const FeatureBits bits : features.bits) {
        marks += std::popcount(bits & (kMarks | bit(Feature::SpareStorage)));
        made.marks |= bits & kMarks;
      }
    }
    int elaborate = 0;
    for (const Call& call : program.calls) elaborate += call.op->is_declaration() ? 0 : elaborateness(*call.op);
    made.shape = {reference_.memory().bytes_in_use() > kLargeBytes, count_op_calls(program), elaborate, marks,
                  program.returned.size()};
    made.group = to_text(signature) + std::to_string(program.returned.size()) + (std::get<0>(made.shape) ? "L" : "");
    made.program = std::move(program);
    return made;
  }

  std::vector<Candidate> gather(const Candidate& best) {
    std::vector<Candidate> candidates;
    std::unordered_set<std::string> offered;
    const Offer offer = [&](Program variant) {
      std::optional<Candidate> made = measure(std::move(variant));
      // A new mark could lead from this bug to another.
      if (!made || (made->marks & ~best.marks) != 0 ||
          std::tie(made->shape, made->weight) >= std::tie(best.shape, best.weight))
        return false;
      const std::string bytes = encode_program(made->program);
      if (!tried_.contains(bytes) && offered.insert(bytes).second) candidates.push_back(std::move(*made));
      return false;
    };
    const Program& program = best.program;
    const bool whole = target_.style == Style::Whole;
    if (whole) offer_end_state_variants(program, budget_, offer);
    const bool large = std::get<0>(best.shape);
    if (count_op_calls(program) > 1) offer(inline_operands(program, budget_, false).value_or(Program{}));
    if (count_op_calls(program) > 1 && !large) offer(inline_operands(program, budget_, true).value_or(Program{}));
    for (Program& smaller : on_small_shapes(program)) offer(std::move(smaller));
    offer_plainer_ops(program, budget_, whole ? program.calls.size() - (shrinking_.keeps_last_op ? 1 : 0) : 0, offer);
    offer_fitting_outs(program, budget_, offer);
    for (const Pass pass : shrinking_passes()) pass(program, offer);
    const size_t methodical = candidates.size();
    for (int i = 0; i < kFewNeighbours && !large; ++i) {
      Program varied = mutator_.vary(program, random_.next());
      if (i % 2 == 1 && !varied.calls.empty()) varied = mutator_.vary(varied, random_.next());
      carry_returns(program, varied);
      if (!varied.calls.empty() && varied.calls.back().op == program.calls.back().op) offer(std::move(varied));
    }
    for (size_t i = methodical; i < candidates.size(); ++i) candidates[i].is_random = true;
    return candidates;
  }

  // Within a group the passes' order stays, since the variants nearest to the failing one are likeliest to fail too.
  std::vector<Candidate> choose(std::vector<Candidate> candidates, const Candidate& best) const {
    const bool large = std::get<0>(best.shape);
    std::stable_sort(candidates.begin(), candidates.end(), [&](const Candidate& a, const Candidate& b) {
      return a.shape != b.shape ? a.shape < b.shape : large && a.weight < b.weight;
    });
    std::map<std::string, int> tries = tries_;
    std::unordered_set<std::string> stepped;
    int polish = polish_left_;
    std::erase_if(candidates, [&](const Candidate& candidate) {
      if (candidate.shape == best.shape) return !large && polish-- <= 0;
      // One small step from the best so far is worth a try, whatever has failed before.
      const bool is_first_step = !candidate.is_random && stepped.insert(candidate.group).second;
      return tries[candidate.group]++ >= target_.pace.tries * (large ? 8 : 1) && !is_first_step;
    });
    return candidates;
  }

  std::optional<Candidate> first_failing(std::vector<Candidate> candidates, const Candidate& best) {
    for (size_t first = 0; first < candidates.size(); first += shrinking_.width) {
      std::vector<Program> programs;
      for (size_t i = first; i < std::min(first + shrinking_.width, candidates.size()); ++i)
        programs.push_back(candidates[i].program);
      const std::vector<bool> fails = which_fail_(programs);
      std::optional<size_t> found;
      for (size_t i = 0; i < programs.size(); ++i) {
        const Candidate& candidate = candidates[first + i];
        if (fails[i]) {
          found = found.value_or(first + i);
          continue;
        }
        tried_.insert(encode_program(programs[i]));
        if (candidate.shape != best.shape) {
          ++tries_[candidate.group];
        } else if (!std::get<0>(best.shape)) {
          --polish_left_;
        }
      }
      if (found) return std::move(candidates[*found]);
    }
    return std::nullopt;
  }

  const Target& target_;
  Budget budget_;
  Shrinking shrinking_;
  const WhichFail& which_fail_;
  int polish_left_;
  Interpreter reference_{budget_, Tracking::LayoutsOnly};
  Mutator mutator_{all_callable_ops()};
  Random random_{0};
  std::map<std::string, int> tries_;  // that did not fail, by group
  std::unordered_set<std::string> tried_;
};

}  // namespace

Program minimize_frugally(const Program& program, const Target& target, Budget budget, Shrinking shrinking,
                          const WhichFail& which_fail) {
  return FrugalMinimizer(target, budget, shrinking, which_fail).run(program);
}

}  // namespace stridefuzz
