#include "harness/minimize/minimizer.h"

#include <bit>
#include <tuple>
#include <unordered_set>

#include "harness/cases/encoding.h"
#include "harness/generate/editing.h"
#include "harness/minimize/inline_operands.h"
#include "harness/minimize/neighbours.h"
#include "harness/minimize/passes.h"

namespace stridefuzz {
namespace {

constexpr int kNeighboursPerRound = 1200;

// Small numbers weigh by their value, huge ones by how round they are.
int64_t weight(int64_t value) {
  if (value == kInt64Max || value == kInt64Min) return value < 0 ? 201 : 200;
  const auto magnitude = static_cast<uint64_t>(std::abs(value));
  const auto size = static_cast<int64_t>(
      magnitude <= 32 ? 2 * magnitude : 64 + (3 * std::bit_width(magnitude)) + std::popcount(magnitude));
  return size + (value < 0 ? 3 : 0);
}

int64_t weight(const Arg& arg, const Param& param) {
  const int64_t given = param.fallback && *param.fallback != arg ? 1 : 0;
  switch (type_of(arg)) {
    case ArgType::Refs: return 8 * std::ssize(std::get<Refs>(arg));
    case ArgType::Int: return param.fallback == arg ? 0 : given + weight(std::get<int64_t>(arg));
    case ArgType::Ints: {
      int64_t total = 0;
      for (const int64_t item : std::get<Ints>(arg)) total += 8 + weight(item);
      return total;
    }
    case ArgType::Scalar: return std::get<Scalar>(arg) == Scalar::of_int(1) ? 0 : 4;
    case ArgType::Scalars: return 8 + std::ssize(std::get<Scalars>(arg));
    case ArgType::DType: {
      const auto dtype = std::get<DType>(arg);
      if (dtype == DType::Float32) return given;
      return given + (dtype == DType::Int64 || dtype == DType::Complex64 ? 8 : 12);
    }
    default: return 2 * given;
  }
}

int64_t weight(const Program& program) {
  int64_t total = 0;
  for (const Call& call : program.calls) {
    total += 4;
    for (size_t p = 0; p < call.args.size(); ++p) total += weight(call.args[p], call.op->params[p]);
  }
  return total;
}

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
