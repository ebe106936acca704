#include "harness/identify/diagnosis.h"

#include "harness/compare/staging.h"
#include "harness/minimize/frugal_minimizer.h"
#include "harness/minimize/plainer_ops.h"
#include "harness/system/watchdog.h"

namespace stridefuzz {
namespace {

bool is_same(Kind a, Kind b) { return a == b || (is_lethal(a) && is_lethal(b)); }

// Each op has its own code for layouts and checks; values and aliasing go wrong in what all ops share.
bool is_ops_own(Kind kind) { return kind >= Kind::Accepts || kind == Kind::Shape; }

// A check that is missing or raises another class does so whatever the operands are like. Some checks are made for all
// ops in one place.
void widen_missing_check(Signature& signature) {
  if (signature.kind != Kind::Accepts && signature.kind != Kind::ErrorClass) return;
  const std::string_view reason = signature.needs.reason();
  signature.needs.bits = {};
  if (reason == "writes-one-cell-twice" || reason == "overlaps-input-partly" || reason == "scalar-out-of-range") signature.op_index = Pattern::kAnyOp;
}

Program up_to(Program program, const Divergence& divergence, const Target& target, Budget budget) {
  if (target.style == Style::Whole) return stage(program, target, budget, [](const Op&) { return true; }).program;
  program.calls.resize(divergence.position + 1);
  program.returned.clear();
  return program;
}

}  // namespace

Signature essence_of(Signature signature) {
  constexpr FeatureBits kDTypeClass = bit(Feature::Bool) | bit(Feature::Integral) | bit(Feature::Complex) | bit(Feature::Narrow);
  for (size_t i = 0; i < signature.call_count(); ++i) {
    Features& features = signature.call(i).needs;
    Features kept = features.marks();
    for (size_t slot = 0; slot < kept.bits.size(); ++slot) {
      const bool needs_dtype = (kept.bits[slot] & bit(Feature::NotFloat32)) != 0;
      kept.bits[slot] |= features.bits[slot] & ((needs_dtype ? kDTypeClass : 0) | bit(Feature::HalfDone));
    }
    features = kept;
  }
  return signature;
}

Sandbox& Diagnostician::sandbox_for(const Target& target) {
  if (&target == setup_.target) return sandbox_;
  return others_.try_emplace(&target, setup_.with(target.name), budget_, *empty_board_).first->second;
}

std::vector<Verdict> Diagnostician::check_all(const Target& target, std::span<const Program> programs, bool brief) {
  constexpr double kBriefShare = 0.05;
  Patience patience{0, 0};
  for (const Program& program : programs) {
    const Patience own = patience_for(program, budget_, timeout_seconds_ * target.pace.patience * (brief ? kBriefShare : 1), false);
    patience = {std::max(patience.seconds, own.seconds), std::max(patience.bytes, own.bytes)};
  }
  if (&target == setup_.target) tries_ += std::ssize(programs);
  return sandbox_for(target).check_all(programs, patience);
}

Verdict Diagnostician::check_on(std::string_view layer, const Program& program) { return check(target_named(layer), program); }

bool Diagnostician::is_eagers(const Program& program) {
  if (setup_.target->name == "eager") return false;
  const Verdict verdict = check_on("eager", program);
  if (verdict && verdict->kind <= Kind::OutOfBounds) sandbox_for(target_named("eager")).reset();
  return verdict.has_value();
}

Program Diagnostician::minimize_on(const Target& target, Program program, const Divergence& divergence) {
  return minimize_frugally(up_to(std::move(program), divergence, target, budget_), target, budget_, is_ops_own(divergence.kind),
                           [&](const std::vector<Program>& programs) {
    const std::vector<Verdict> verdicts = check_all(target, programs, divergence.kind == Kind::Hang);
    std::vector<bool> fails;
    for (size_t i = 0; i < programs.size(); ++i) {
      const Verdict& verdict = verdicts[i];
      fails.push_back(verdict && is_same(verdict->kind, divergence.kind) && verdict->origin == divergence.origin &&
                      verdict->position + 1 == programs[i].calls.size() && !is_eagers(programs[i]));
    }
    return fails;
  });
}

// A call stands for its class if another op of that class fails in its place.
void Diagnostician::generalize(Diagnosis& diagnosis, const Target& cheapest) {
  const Program& program = diagnosis.program;
  Signature& signature = diagnosis.signature;
  size_t call = signature.call_count();
  for (size_t position = program.calls.size(); position-- > 0 && call > 0;) {
    if (program.calls[position].op->is_declaration()) continue;
    Pattern& pattern = signature.call(--call);
    if (call == signature.earlier_count && is_ops_own(signature.kind)) continue;
    const std::optional<Program> other = with_classmate(program, position);
    const Verdict verdict = other ? check(cheapest, *other) : std::nullopt;
    if (verdict && is_same(verdict->kind, signature.kind)) pattern = pattern.generalized();
  }
}

std::optional<Diagnosis> Diagnostician::diagnose(Program program) {
  const Clock::time_point start = Clock::now();
  const Target& target = *setup_.target;
  sandbox_.reset();
  const Verdict first = check(target, program);
  if (!first) return std::nullopt;

  // Tries are far cheaper on a lower layer, if that shows the same.
  const Target* cheapest = &target;
  std::optional<Program> smallest;
  Verdict last;
  for (const std::string_view name : target.layers) {
    const Verdict below = check_on(name, program);
    if (!below || !is_same(below->kind, first->kind)) continue;
    smallest = minimize_on(target_named(name), program, *below);
    last = check(target, *smallest);
    if (last && is_same(last->kind, first->kind) && last->origin == first->origin) {
      cheapest = &target_named(name);
      break;
    }
  }
  if (cheapest == &target) {
    smallest = minimize_on(target, program, *first);
    last = check(target, *smallest);
  }
  if (!last) return std::nullopt;

  Diagnosis diagnosis{up_to(smallest.value(), *last, target, budget_), *last, {}, target.name};
  diagnosis.divergence.position = diagnosis.program.calls.size() - 1;
  diagnosis.signature = essence_of(signature_of_hit(diagnosis.program, diagnosis.divergence, target.style, budget_));
  if (!target.contract.demands(last->kind)) widen_missing_check(diagnosis.signature);
  if (target.style == Style::Whole) generalize(diagnosis, cheapest->style == Style::Whole ? *cheapest : target);
  for (const std::string_view name : target.layers) {
    const Verdict below = check_on(name, diagnosis.program);
    if (!below || !(is_same(below->kind, last->kind) || target_named(name).contract.demands(below->kind))) continue;
    diagnosis.layer = name;
    break;
  }
  diagnosis.seconds = seconds_since(start);
  return diagnosis;
}

}  // namespace stridefuzz
