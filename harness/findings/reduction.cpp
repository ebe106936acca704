#include "harness/findings/reduction.h"

#include <fmt/format.h>

#include <utility>

#include "harness/minimize/minimizer.h"
#include "harness/minimize/plainer_ops.h"
#include "harness/os/watchdog.h"

namespace stridefuzz {
namespace {

// With brief patience a hang and runaway memory look alike, so the lethal kinds count as one.
bool is_same(Kind a, Kind b) { return a == b || (is_lethal(a) && is_lethal(b)); }

// The function that raises and the start of its message, which together tell one refusal from another.
std::string refusal_of(const Divergence& divergence) {
  if (divergence.kind != Kind::Refuses) return "";
  constexpr int kWords = 3;
  Signature message;
  message.set_says(divergence.detail.substr(divergence.detail.find(':') + 1));
  size_t end = 0;
  for (int i = 0; i < kWords && end != std::string_view::npos; ++i) end = message.says().find('-', end + 1);
  return fmt::format("{} {}", divergence.origin, message.says().substr(0, end));
}

// Each op has its own code for layouts and checks; values and aliasing go wrong in what all ops share.
bool is_last_ops_own(Kind kind, const Program& program) {
  if (kind == Kind::Accepts || kind == Kind::Shape) return true;
  return kind >= Kind::Strides && !program.calls.back().op->written_param() && count_op_calls(program) == 1;
}

}  // namespace

Observer Reducer::below(std::string_view name) const {
  const Target& own = *settings_.target;
  const Target& other = target_named(name);
  return {Side::Subject, own.style == Style::Whole ? &as_whole(other, own.turns) : &other};
}

std::optional<Hit> Reducer::confirm(Program program, std::optional<Kind> sought) {
  const Target& target = *settings_.target;
  // A batch returns every result in a list, and a person mostly returns a lone one bare.
  const bool has_two_forms = program.returned.size() == 1 && (program.returns_list || target.batches);
  std::optional<Hit> other;
  for (const bool as_list : {false, true}) {
    if (as_list && !has_two_forms) break;
    program.returns_list = as_list;
    Hit hit{program, experiments_.run_one(subject(), program, {.fresh = true})};
    const auto is_sought = [&](const Divergence& each) { return is_same(each.kind, sought.value_or(each.kind)); };
    if (std::ranges::any_of(hit.divergences, is_sought)) return hit;
    if (!hit.divergences.empty()) other = std::move(hit);
  }
  return other;
}

std::vector<Reducer::Rival> Reducer::rivals_of(const Hit& hit) {
  const Target& target = *settings_.target;
  std::vector<Observer> others;
  if (settings_.baseline != Baseline::None) {
    others.push_back(baseline());
  } else if (target.name != "eager" && target.style != Style::Gradients) {
    if (hit.program.calls.back().op->has_rule()) others.push_back(below("eager"));
    for (const std::string_view layer : target.layers) others.push_back(below(layer));
  }
  std::vector<Rival> rivals;
  for (const Observer other : others) {
    const Divergences theirs = experiments_.run_one(other, hit.program);
    if (!experiments_.beyond({hit.program, {hit.worst()}}, subject(), other, theirs).empty())
      rivals.push_back({other, has_lookalike(hit.worst(), theirs)});
  }
  return rivals;
}

std::string_view Reducer::first_layer(const Hit& hit) {
  for (const std::string_view layer : settings_.target->layers) {
    if (experiments_.beyond({hit.program, {hit.worst()}}, subject(), below(layer)).empty()) return layer;
  }
  return {};
}

// For each program, what is left of its divergences if that is still the one sought; and else none.
std::vector<Hit> Reducer::failing(Observer own, std::span<const Program> programs, const Divergence& sought,
                                  std::span<const Rival> rivals, std::span<const Signature> avoided) {
  const Conditions conditions{.brief = is_lethal(sought.kind)};
  const auto is_sought = [&](const Divergence& each) {
    return is_same(each.kind, sought.kind) && each.half_done == sought.half_done &&
           each.of_resized == sought.of_resized && refusal_of(each) == refusal_of(sought);
  };
  std::vector<Hit> hits;
  for (Divergences& divergences : experiments_.run(own, programs, conditions)) {
    Hit& hit = hits.emplace_back(Hit{programs[hits.size()], std::move(divergences)});
    for (const Rival& rival : rivals) {
      if (std::ranges::none_of(hit.divergences, is_sought)) break;
      const Divergences theirs = experiments_.run_one(rival.observer, hit.program, conditions);
      hit.divergences = rival.has_lookalike ? experiments_.beyond(hit, own, rival.observer, theirs)
                                            : without_the_same(hit.divergences, theirs);
      std::erase_if(hit.divergences,
                    [&](const Divergence& each) { return !rival.has_lookalike && has_lookalike(each, theirs); });
    }
    const auto matches = [&](const Signature& other) { return other.matches(signature_of(hit)); };
    if (!hit.divergences.empty() && (!is_sought(hit.worst()) || std::ranges::any_of(avoided, matches)))
      hit.divergences.clear();
  }
  return hits;
}

Program Reducer::shrink(Observer own, const Hit& hit, std::span<const Rival> rivals,
                        std::span<const Signature> avoided) {
  constexpr size_t kVariantsInAGraph = 12;
  const Kind kind = hit.worst().kind;
  Pace pace = own.target == settings_.target ? settings_.pace : own.target->pace;
  // Variants share a build of their kernels and, unless they are likely to spoil it, a graph.
  if (own.target->batches && !is_lethal(kind) && kind != Kind::Refuses) pace.width = kVariantsInAGraph;
  using Keeps = Variants::Keeps;
  const Keeps keeps = is_last_ops_own(kind, hit.program) ? Keeps::LastOp : Keeps::Nothing;
  Variants variants(*settings_.target, budget_for(hit.program, settings_.budget), pace.neighbours,
                    settings_.keeps_ops ? Keeps::AllOps : keeps);
  // A report may be so large that each try takes seconds, and someone is waiting for the verdict. A try at a rare
  // divergence takes hundreds of runs.
  constexpr double kMostSecondsForAReport = 90;
  constexpr double kMostSecondsForARace = 20;
  const double seconds = experiments_.runs() > 1 ? kMostSecondsForARace
                         : settings_.keeps_ops   ? kMostSecondsForAReport
                                                 : INFINITY;
  const Clock::time_point start = Clock::now();
  return stridefuzz::minimize(hit.program, variants, pace, [&](std::span<const Program> programs) {
    if (seconds_since(start) > seconds) return std::vector<bool>(programs.size());
    std::vector<bool> fails;
    for (const Hit& each : failing(own, programs, hit.worst(), rivals, avoided))
      fails.push_back(!each.divergences.empty());
    return fails;
  });
}

// A wrong layout is handed on by every later call, none of which is to blame.
void Reducer::go_to_first_wrong_layout(Hit& hit, std::span<const Signature> avoided) {
  const Target& target = *settings_.target;
  const std::vector<Program> parts = experiments_.prefixes(hit.program);
  const std::vector<Divergences> shown = experiments_.run(subject(), parts);
  for (size_t i = 0; i < parts.size(); ++i) {
    Hit part{parts[i], shown[i]};
    if (settings_.baseline != Baseline::None && !shown[i].empty())
      part.divergences = experiments_.beyond(part, subject(), baseline());
    if (part.divergences.empty()) continue;
    const Kind kind = part.worst().kind;
    const auto matches = [&](const Signature& other) { return other.matches(signature_of(part)); };
    if ((kind < Kind::Strides && kind != Kind::Aliasing) || target.severity(kind) > target.severity(hit.worst().kind) ||
        std::ranges::any_of(avoided, matches))
      continue;
    hit = std::move(part);
    return;
  }
}

Reducer::Reduced Reducer::minimize(Hit hit, std::span<const Signature> avoided) {
  const Clock::time_point start = Clock::now();
  const Target& target = *settings_.target;
  if (target.style == Style::Whole && hit.worst().kind >= Kind::Strides) go_to_first_wrong_layout(hit, avoided);
  const std::vector<Rival> rivals = rivals_of(hit);
  const auto confirmed = [&](const Program& program) {
    std::optional<Hit> again = confirm(program, hit.worst().kind);
    for (const Rival& rival : rivals) {
      if (again) again->divergences = experiments_.beyond(*again, subject(), rival.observer);
    }
    return again && !again->divergences.empty() && is_same(again->worst().kind, hit.worst().kind) ? again
                                                                                                  : std::nullopt;
  };
  std::optional<Hit> smallest;
  // Tries are far cheaper on a lower layer, if that shows the same.
  if (const std::string_view layer = first_layer(hit); !layer.empty()) {
    const Hit there{hit.program, experiments_.run_one(below(layer), hit.program)};
    std::vector<Rival> own_rivals = rivals;
    std::erase_if(own_rivals, [](const Rival& rival) {
      return rival.observer.target->compiles && rival.observer.side == Side::Subject;
    });
    for (Rival& rival : own_rivals) {
      if (rival.observer.side == Side::Baseline) rival.observer.target = below(layer).target;
    }
    if (!there.divergences.empty()) smallest = confirmed(shrink(below(layer), there, own_rivals, avoided));
  }
  if (!smallest) smallest = confirmed(shrink(subject(), hit, rivals, avoided));
  Reduced reduced{smallest.value_or(hit), target.name, seconds_since(start)};
  if (const std::string_view layer = first_layer(reduced.hit); !layer.empty()) reduced.layer = layer;
  return reduced;
}

// A call stands for its class if another op of that class fails in its place.
void Reducer::generalize(const Reduced& reduced, Signature& signature) {
  const Program& program = reduced.hit.program;
  size_t call = signature.call_count();
  for (size_t position = program.calls.size(); position-- > 0 && call > 0;) {
    if (program.calls[position].op->is_declaration()) continue;
    Pattern& pattern = signature.call(--call);
    if (call == signature.earlier_count && is_last_ops_own(signature.kind, program)) continue;
    const std::optional<Program> other = with_classmate(program, position);
    const Divergences shown = other ? experiments_.run_one(subject(), *other) : Divergences{};
    if (!shown.empty() && is_same(shown.front().kind, signature.kind)) pattern = pattern.generalized();
  }
}

Signature Reducer::signature_for(const Reduced& reduced, const Signature& met,
                                 const std::function<bool(const Signature&)>& is_known,
                                 std::optional<Program>& worse_sibling) {
  const Target& target = *settings_.target;
  const Signature all = signature_of(reduced.hit);
  Signature signature = essence_of(all);
  const Kind kind = signature.kind;
  // A check that is missing or raises another class does so whatever the operands are like.
  const bool is_of_a_check = !target.contract.demands(kind) && (kind == Kind::Accepts || kind == Kind::ErrorClass);
  if (is_of_a_check || all.needs.reason() == kTouchesMissingBytes) {
    signature.needs.bits = {};
  } else if (settings_.pace.probes > 0 && all.op()->has_rule() && experiments_.runs() == 1) {
    const auto probe = [&](const Program& program, const Features& features) -> std::optional<Kind> {
      if (features.reason() == kTouchesMissingBytes) return std::nullopt;  // it may corrupt the process
      const Conditions conditions{.brief = is_lethal(kind)};
      Divergences shown = experiments_.run_one(subject(), program, conditions);
      if (!shown.empty() && settings_.baseline != Baseline::None)
        shown = without_the_same(shown, experiments_.run_one(baseline(), program, conditions));
      if (shown.empty() || is_known(stridefuzz::signature_of(*all.op(), shown.front(), features))) return std::nullopt;
      return is_same(shown.front().kind, kind) ? kind : shown.front().kind;
    };
    const Needs needs = find_needs(reduced.hit.program, kind, settings_.budget, settings_.pace.probes, probe);
    signature.words = {};  // the features are known to be needed, and say enough
    signature.needs = needs.features.shared_with(met.needs);
    signature.needs.bits[Features::kResult] |= bit_if(all.is_half_done(), Feature::HalfDone);
    if (!needs.siblings.empty() && needs.siblings.begin()->first < kind) worse_sibling = needs.siblings.begin()->second;
  }
  if (target.style == Style::Whole) generalize(reduced, signature);
  return signature;
}

std::string Reducer::cause_of(const Reduced& reduced) {
  const Contract& contract = settings_.target->contract;
  const Divergence& worst = reduced.hit.worst();
  const Signature signature = signature_of(reduced.hit);
  const std::string_view reason = signature.needs.reason();
  if (worst.half_done) return "a refused call leaves its operand unsafe";
  if (worst.of_resized) return "an out that is resized gets other strides";
  if (reason == kTouchesMissingBytes) return std::string(reason);
  if (settings_.target->style == Style::Whole) {
    const std::vector<Program> parts = experiments_.prefixes(reduced.hit.program);
    const std::vector<Divergences> shown = experiments_.run(below(reduced.layer), parts);
    for (size_t i = 0; i < parts.size(); ++i) {
      const Op& op = *parts[i].calls.back().op;
      if (!shown[i].empty())
        return fmt::format("{} after {}", reduced.layer, class_of(op) == OpClass::Write ? "a write" : stem_of(op));
    }
  }
  if (worst.kind == Kind::Accepts && !contract.demands(worst.kind)) return fmt::format("accepts {}", reason);
  if (worst.kind == Kind::ErrorClass && !contract.demands(worst.kind))
    return worst.detail.substr(0, worst.detail.find('('));
  return worst.origin.empty() ? "" : refusal_of(worst);
}

std::optional<Hit> Reducer::suspect_behind(const Hit& hit) {
  const Target& target = *settings_.target;
  if (target.style == Style::Whole || !hit.program.calls.back().op->has_rule()) return std::nullopt;
  const bool lethal = is_lethal(hit.worst().kind);
  std::vector<Program> programs = experiments_.testbed().nested_calls(target, hit.program, {.brief = lethal});
  // A crash is in the call that started last.
  if (lethal) std::ranges::reverse(programs);
  const size_t nested = programs.size();
  offer_plainer_ops(hit.program, settings_.budget, 0, [&](Program twin) {
    if (is_well_formed(twin)) programs.push_back(std::move(twin));
    return false;
  });
  for (size_t i = 0; i < programs.size(); ++i) {
    if (programs[i].calls.back().op == hit.program.calls.back().op) continue;
    const Divergences shown = experiments_.run_one(subject(), programs[i], {.brief = lethal});
    if (shown.empty()) continue;
    const bool fails_alike =
        is_same(shown.front().kind, hit.worst().kind) && refusal_of(shown.front()) == refusal_of(hit.worst());
    if (i < nested || fails_alike) return Hit{std::move(programs[i]), shown};
  }
  return std::nullopt;
}

}  // namespace stridefuzz
