#include "harness/identify/diagnosis.h"

#include <utility>

#include "harness/compare/staging.h"
#include "harness/generate/editing.h"
#include "harness/minimize/frugal_minimizer.h"
#include "harness/minimize/inline_operands.h"
#include "harness/minimize/plainer_ops.h"
#include "harness/system/watchdog.h"

namespace stridefuzz {
namespace {

bool is_same(Kind a, Kind b) { return a == b || (is_lethal(a) && is_lethal(b)); }

// Each op has its own code for layouts and checks; values and aliasing go wrong in what all ops share.
bool is_last_ops_own(Kind kind, const Program& program) {
  if (kind == Kind::Accepts || kind == Kind::Shape) return true;
  return kind >= Kind::Strides && !program.calls.back().op->written_param() && count_op_calls(program) == 1;
}

// A check that is missing or raises another class does so whatever the operands are like. Some checks are made for all
// ops in one place.
void widen_missing_check(Signature& signature) {
  if (signature.kind != Kind::Accepts && signature.kind != Kind::ErrorClass) return;
  const std::string_view reason = signature.needs.reason();
  signature.needs.bits = {};
  if (reason == "writes-one-cell-twice" || reason == "overlaps-input-partly" || reason == "scalar-out-of-range")
    signature.op_index = Pattern::kAnyOp;
}

bool is_valid(const Program& program, Budget budget) {
  return features_of(program, program.calls.size() - 1, budget).reason().empty();
}

Program up_to(Program program, const Divergence& divergence, const Target& target, Budget budget) {
  if (target.style == Style::Whole) return stage(program, target, budget).program;
  end_at(program, divergence.position);
  return program;
}

}  // namespace

Sandbox& Diagnostician::sandbox_for(const Target& target) {
  if (&target == setup_.target) return sandbox_;
  return others_.try_emplace(&target, setup_.with(target.name), budget_, *empty_board_).first->second;
}

std::vector<Verdict> Diagnostician::check_all(const Target& target, std::span<const Program> programs, bool brief) {
  constexpr double kBriefShare = 0.05;
  Patience patience{0, 0};
  for (const Program& program : programs) {
    const Patience own =
        patience_for(program, budget_, timeout_seconds_ * target.pace.patience * (brief ? kBriefShare : 1), false);
    patience = {std::max(patience.seconds, own.seconds), std::max(patience.bytes, own.bytes)};
  }
  if (&target == setup_.target) tries_ += std::ssize(programs);
  return sandbox_for(target).check_all(programs, patience);
}

// A batch returns every result in a list, and a person mostly a lone one bare.
Verdict Diagnostician::check_in_plainest_form(Program& program, std::optional<Kind> sought) {
  const Target& target = *setup_.target;
  if (target.style != Style::Whole || program.returned.size() != 1) return check(target, program);
  const bool was_list = program.returns_list;
  Verdict of_given_form;
  for (const bool as_list : {false, true}) {
    if (as_list && !was_list && !target.batches) break;
    program.returns_list = as_list;
    Verdict verdict = check(target, program);
    if (verdict && is_same(verdict->kind, sought.value_or(verdict->kind))) return verdict;
    if (as_list == was_list) of_given_form = std::move(verdict);
  }
  program.returns_list = was_list;
  return of_given_form;
}

std::vector<Signature> Diagnostician::hits_below(const Program& program, Kind kind,
                                                 const std::function<bool(const Signature&)>& may_be_known) {
  const Target& target = *setup_.target;
  std::vector<Signature> hits;
  if (target.layers.empty()) return hits;
  Signature calls = signature_of_calls(program, kind, budget_);
  for (const std::string_view name : target.layers) {
    ++calls.layer;
    const Verdict below = may_be_known(calls) ? check_on(name, program) : std::nullopt;
    const Target& layer = target_named(name);
    // What a layer is free to do, the one above has to make up for.
    if (!below || below->kind > kind || layer.severity(below->kind) > target.severity(kind)) continue;
    hits.push_back(signature_of_hit(program, *below, layer.style, budget_));
    hits.back().layer = calls.layer;
  }
  return hits;
}

Verdict Diagnostician::check_on(std::string_view layer, const Program& program) {
  return check(target_named(layer), program);
}

bool Diagnostician::is_eagers(const Program& program) {
  if (setup_.target->name == "eager" || program.calls.empty()) return false;
  const Verdict verdict = check_on("eager", program);
  if (verdict && verdict->kind <= Kind::OutOfBounds) sandbox_for(target_named("eager")).reset();
  return verdict.has_value();
}

Program Diagnostician::minimize_on(const Target& target, Program program, const Divergence& divergence) {
  program = up_to(std::move(program), divergence, target, budget_);
  // Variants share a build of their kernels and, unless they are likely to spoil it, a graph.
  const bool shares_graph = target.batches && !is_lethal(divergence.kind) && divergence.kind != Kind::Refuses;
  const size_t width = shares_graph ? 12 : target.pace.width;
  // An invalid call may crash or reach too far just as a valid one does, but for want of a check: another bug.
  const bool stays_valid = is_valid(program, budget_);
  const Shrinking shrinking{is_last_ops_own(divergence.kind, program), width};
  return minimize_frugally(program, target, budget_, shrinking, [&](const std::vector<Program>& programs) {
    const std::vector<Verdict> verdicts = check_all(target, programs, divergence.kind == Kind::Hang);
    std::vector<bool> fails;
    for (size_t i = 0; i < programs.size(); ++i) {
      const Verdict& verdict = verdicts[i];
      fails.push_back(verdict && is_same(verdict->kind, divergence.kind) && verdict->origin == divergence.origin &&
                      verdict->position + 1 == programs[i].calls.size() &&
                      (!stays_valid || is_valid(programs[i], budget_)) && !is_eagers(programs[i]));
    }
    return fails;
  });
}

// A wrong layout is handed on by every later call, none of which is to blame.
void Diagnostician::go_to_first_wrong_layout(Program& program, Divergence& divergence) {
  const Target& target = *setup_.target;
  const Program staged = up_to(program, divergence, target, budget_);
  std::vector<Program> parts;
  for (int32_t i = 0; std::cmp_less(i + 1, staged.calls.size()); ++i) {
    if (staged.calls[i].op->is_declaration()) continue;
    parts.push_back({{staged.calls.begin(), staged.calls.begin() + i + 1}, {{i, 0}}});
    remove_unused_declarations(parts.back());
  }
  if (!parts.empty()) parts.push_back(inline_operands(staged, budget_, false).value_or(staged));
  const std::vector<Verdict> verdicts = check_all(parts);
  for (size_t i = 0; i < parts.size(); ++i) {
    const Verdict& verdict = verdicts[i];
    if (!verdict || (verdict->kind < Kind::Strides && verdict->kind != Kind::Aliasing) ||
        target.severity(verdict->kind) > target.severity(divergence.kind))
      continue;
    program = std::move(parts[i]);
    divergence = *verdict;
    return;
  }
}

// A call stands for its class if another op of that class fails in its place.
void Diagnostician::generalize(Diagnosis& diagnosis, const Target& cheapest) {
  const Program& program = diagnosis.program;
  Signature& signature = diagnosis.signature;
  size_t call = signature.call_count();
  for (size_t position = program.calls.size(); position-- > 0 && call > 0;) {
    if (program.calls[position].op->is_declaration()) continue;
    Pattern& pattern = signature.call(--call);
    if (call == signature.earlier_count && is_last_ops_own(signature.kind, program)) continue;
    // What it made was right until a later call touched it, so any other maker would do.
    if (signature.kind >= Kind::Strides && call < signature.earlier_count &&
        class_of(*pattern.op()) == Pattern::kAnyCopy) {
      pattern = {Pattern::kAnyCopy, {}};
      continue;
    }
    const std::optional<Program> other = with_classmate(program, position);
    const Verdict verdict = other ? check(cheapest, *other) : std::nullopt;
    if (verdict && is_same(verdict->kind, signature.kind)) pattern = pattern.generalized();
  }
}

std::optional<Diagnosis> Diagnostician::diagnose(Program program) {
  const Clock::time_point start = Clock::now();
  const Target& target = *setup_.target;
  sandbox_.reset();
  Verdict first = program.returns_list ? check(target, program) : check_in_plainest_form(program, std::nullopt);
  if (!first) return std::nullopt;
  if (target.style == Style::Whole && first->kind >= Kind::Strides) go_to_first_wrong_layout(program, *first);

  // Tries are far cheaper on a lower layer, if that shows the same.
  const Target* cheapest = &target;
  std::optional<Program> smallest;
  Verdict last;
  for (const std::string_view name : target.layers) {
    const Verdict below = check_on(name, program);
    if (!below || !is_same(below->kind, first->kind)) continue;
    smallest = minimize_on(target_named(name), program, *below);
    last = check_in_plainest_form(*smallest, first->kind);
    if (last && is_same(last->kind, first->kind) && last->origin == first->origin) {
      cheapest = &target_named(name);
      break;
    }
  }
  if (cheapest == &target) {
    smallest = minimize_on(target, program, *first);
    last = check_in_plainest_form(*smallest, first->kind);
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
