#include "harness/minimize/variants.h"

#include <bit>
#include <utility>

#include "harness/generate/editing.h"
#include "harness/generate/inline_operands.h"
#include "harness/generate/reshaping.h"
#include "harness/minimize/plainer_ops.h"
#include "harness/oracle/executor.h"
#include "harness/oracle/staging.h"
#include "harness/os/interrupt.h"
#include "harness/program/usage.h"
#include "harness/trace/exceptions.h"

namespace stridefuzz {
namespace {

constexpr int64_t kLargeBytes = 4096;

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

std::vector<Program> with_simpler_settings(const Program& program, const Target& target) {
  std::vector<Program> simpler;
  const auto add = [&](std::string_view key, size_t value) {
    const Setting& setting = *setting_named(key);
    if (setting_of(program, key) != setting.values[value])
      set_setting(simpler.emplace_back(program), setting, setting.values[value]);
  };
  for (const auto& [key, value] : program.usage) {
    if (is_of_one_target(key)) {
      simpler.emplace_back(program).usage.erase(key);
      continue;
    }
    if (key != setting::kSpelling) add(key, 0);
    if (key == setting::kBackward) add(key, 1);
    if (value.ends_with("-unbatched")) add(key, setting_named(key)->values.size() - 1);
  }
  if (target.has(setting::kSpelling) && !has_unruled_op(program)) add(setting::kSpelling, 1);
  if (program.threads > 1 && target.style == Style::Whole) simpler.emplace_back(program).threads = 1;
  return simpler;
}

// Offers each input with no call at all, since a transform may fail while it wraps or unwraps a tensor.
void offer_inputs_alone(const Program& program, const Offer& offer) {
  for (int32_t i = 0; std::cmp_less(i, program.calls.size()); ++i) {
    if (program.calls[i].op != &input_op()) continue;
    Program alone;
    const Ref storage = append(alone, program.calls[std::get<Ref>(program.calls[i].args[InputArg::kStorage]).call]);
    Call input = program.calls[i];
    input.args[InputArg::kStorage] = storage;
    append(alone, make_call(op_named("alias"), {append(alone, std::move(input))}));
    offer(std::move(alone));
  }
}

// This op does not check its arguments. With arguments that no longer fit each other it would still fail, but for
// another reason.
bool trusts_its_arguments(const Call& call) { return !call.op->has_rule() && !why_only_sampled(*call.op).empty(); }

FeatureBits marks_of_any_call(const Variant& variant) {
  FeatureBits marks = 0;
  for (const Features& features : variant.features) {
    for (const FeatureBits bits : features.marks().bits) marks |= bits;
  }
  return marks;
}

}  // namespace

std::optional<Variant> Variants::measure(Program program) {
  if (!is_well_formed(program)) return std::nullopt;
  // All of its results are returned anyway.
  if (count_op_calls(program) == 1 && has_unruled_op(program)) program.returned.clear();
  remove_unused_declarations(program);
  if (target_.style == Style::Whole) program = stage(program, target_, budget_).program;
  if (program.calls.empty() || program.calls.back().op->is_declaration()) return std::nullopt;
  Variant variant{{}, features_in_context(program, reference_)};
  Complexity& complexity = variant.complexity;
  complexity = {.is_large = reference_.memory().bytes_in_use() > kLargeBytes,
                .calls = count_op_calls(program),
                .returned = program.returned.size()};
  for (size_t i = 0; i < program.calls.size(); ++i) {
    const Call& call = program.calls[i];
    const Status status = reference_.outcome(i).status;
    const bool matters = call.op->is_declaration() || i + 1 == program.calls.size();
    if (matters && status != Status::Done && (status == Status::Skipped || call.op->is_declaration()))
      return std::nullopt;
    if (!call.op->is_declaration()) complexity.elaborateness += elaborateness(*call.op);
    variant.weight += 4;
    for (size_t p = 0; p < call.args.size(); ++p) variant.weight += weight(call.args[p], call.op->params[p]);
  }
  variant.weight += program.threads - 1;
  complexity.settings = static_cast<int>(with_simpler_settings(program, target_).size());
  for (const Features& features : variant.features) complexity.marks += features.marks().count();
  for (const FeatureBits bits : variant.features.front().bits)
    complexity.marks += (bits & bit(Feature::SpareStorage)) != 0 ? 1 : 0;
  for (const FeatureBits bits : variant.features.back().bits)
    complexity.marks += program.calls.back().op->has_rule() ? 0 : std::popcount(bits & kOverlaps);
  variant.program = std::move(program);
  return variant;
}

bool Variants::is_within(const Variant& variant, const Variant& original) const {
  const Features& last = variant.features.back();
  // An invalid call may fail just as a valid one does, but for want of a check, which is another bug.
  if (!last.reason().empty() && last.reason() != original.features.back().reason()) return false;
  if (keeps_ == Keeps::AllOps && !has_only_ops_of(variant.program, original.program)) return false;
  if (target_.style == Style::Whole) return (marks_of_any_call(variant) & ~marks_of_any_call(original)) == 0;
  return variant.program.calls.back().op == original.program.calls.back().op &&
         original.features.back().marks().includes(last.marks());
}

void Variants::offer_tier(const Variant& original, Tier tier, const Offer& offer) {
  const Program& program = original.program;
  const bool is_large = original.complexity.is_large;
  const bool is_lone_sample = original.complexity.calls == 1 && has_unruled_op(program);
  if (tier == Tier::Calls) {
    if (target_.turns >= Turns::Examples) offer_inputs_alone(program, offer);
    if (original.complexity.calls > 1) {
      offer(inline_operands(program, budget_, /*keep_values=*/false).value_or(Program{}));
      if (!is_large) offer(inline_operands(program, budget_, /*keep_values=*/true).value_or(Program{}));
      if (drop_calls(program, offer)) return;
    }
    for (Program& smaller : is_lone_sample ? std::vector<Program>{} : on_small_shapes(program))
      offer(std::move(smaller));
    if (target_.style != Style::Whole) return;
    if (!is_lone_sample) offer_end_state_variants(program, budget_, offer);
    offer_plainer_ops(program, budget_, program.calls.size() - (keeps_ == Keeps::LastOp ? 1 : 0), offer);
  } else if (is_lone_sample) {
    if (tier == Tier::Arguments) offer_sample_variants(program, budget_, offer);
  } else if (std::ranges::any_of(program.calls, trusts_its_arguments)) {
    return;
  } else if (tier == Tier::Arguments) {
    offer_fitting_outs(program, budget_, offer);
    for (const Pass pass : argument_passes()) {
      if (pass(program, offer)) break;
    }
  } else if (!has_unruled_op(program)) {
    // Where several arguments must change together, only a fresh draw gets further.
    for (int i = 0; i < neighbours_ && !is_large; ++i) {
      Program varied = random_.next(program);
      carry_returns(program, varied);
      // Another op that happens to fail too would be another bug.
      if (varied.calls.empty() || varied.calls.back().op != program.calls.back().op ||
          !has_only_ops_of(varied, program))
        continue;
      if (offer(std::move(varied))) break;
    }
  }
}

void Variants::visit(const Variant& original, Tier tier, const std::function<bool(Variant)>& visit) {
  bool stopped = false;
  const auto offer = [&](Program program) {
    if (interrupted()) throw Interrupted();
    std::optional<Variant> variant = stopped ? std::nullopt : measure(std::move(program));
    if (variant && is_within(*variant, original)) stopped = visit(std::move(*variant));
    return stopped;
  };
  if (tier == Tier::Calls) std::ranges::for_each(with_simpler_settings(original.program, target_), offer);
  // The passes know nothing of settings.
  offer_tier(original, tier, [&](Program program) {
    program.usage = original.program.usage;
    if (!has_unruled_op(program)) program.threads = original.program.threads;
    return offer(std::move(program));
  });
}

}  // namespace stridefuzz
