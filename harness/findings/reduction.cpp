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
  constexpr size_t kWords = 3;
  return fmt::format("{} {}", divergence.origin,
                     words_of(divergence.detail.substr(divergence.detail.find(':') + 1), kWords));
}

// Whether the last op itself is at fault. Each op computes its own layouts and checks its own arguments, while wrong
// values and aliasing may come from shared code.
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

std::vector<Observer> Reducer::baselines() const {
  if (settings_.baseline == Baseline::None) return {};
  if (settings_.baseline != Baseline::LayerBelow || !settings_.target->name.starts_with("compile:"))
    return {baseline()};
  return {baseline(), {Side::Baseline, &plain_aot_autograd()}};
}

std::optional<Hit> Reducer::confirm(Program program, std::optional<Kind> sought) {
  const Target& target = *settings_.target;
  // A compiler may treat `return x` and `return [x]` differently. Batches use the list, so the plainer form is tried
  // too.
  const bool has_two_forms = program.returned.size() == 1 && (program.returns_list || target.batches);
  // A hang has been waited for in full once. Outside libtorch a brief wait is long enough to confirm it.
  const bool is_brief = sought == Kind::Hang && !settings_.tuning.is_linked();
  std::optional<Hit> other;
  for (const bool as_list : {false, true}) {
    if (as_list && !has_two_forms) break;
    program.returns_list = as_list;
    Hit hit{program, experiments_.run_one(subject(), program, {.fresh = true, .brief = is_brief})};
    const auto is_sought = [&](const Divergence& each) { return is_same(each.kind, sought.value_or(each.kind)); };
    if (std::ranges::any_of(hit.divergences, is_sought)) return hit;
    if (!hit.divergences.empty()) other = std::move(hit);
  }
  return other;
}

std::vector<Reducer::Control> Reducer::controls_of(const Hit& hit) {
  const Target& target = *settings_.target;
  std::vector<Observer> others;
  if (settings_.baseline != Baseline::None) {
    others = baselines();
  } else if (target.name != "eager" && target.style != Style::Gradients) {
    // Minimizing may drop the last call, and must not slide onto an earlier one that eager gets wrong.
    if (target.style == Style::Whole || hit.program.calls.back().op->has_rule()) others.push_back(below("eager"));
    for (const std::string_view layer : target.layers) others.push_back(below(layer));
  }
  std::vector<Control> controls;
  for (const Observer other : others) {
    const Divergences theirs = experiments_.run_one(other, hit.program);
    if (!experiments_.beyond({hit.program, {hit.worst()}}, subject(), other, theirs).empty())
      controls.push_back({other, has_lookalike(hit.worst(), theirs)});
  }
  return controls;
}

std::string_view Reducer::first_layer(const Hit& hit) {
  for (const std::string_view layer : settings_.target->layers) {
    if (experiments_.beyond({hit.program, {hit.worst()}}, subject(), below(layer)).empty()) return layer;
  }
  return {};
}

// For each program, what is left of its divergences if that is still the one sought; and else none.
std::vector<Hit> Reducer::failing(Observer own, std::span<const Program> programs, const Divergence& sought,
                                  std::span<const Control> controls) {
  const Conditions conditions{.brief = is_lethal(sought.kind)};
  const auto is_sought = [&](const Divergence& each) {
    return is_same(each.kind, sought.kind) && each.half_done == sought.half_done &&
           each.of_resized == sought.of_resized && refusal_of(each) == refusal_of(sought);
  };
  std::vector<Hit> hits;
  for (Divergences& divergences : experiments_.run(own, programs, conditions)) {
    Hit& hit = hits.emplace_back(Hit{programs[hits.size()], std::move(divergences)});
    for (const Control& control : controls) {
      if (std::ranges::none_of(hit.divergences, is_sought)) break;
      const Divergences theirs = experiments_.run_one(control.observer, hit.program, conditions);
      hit.divergences = control.has_lookalike ? experiments_.beyond(hit, own, control.observer, theirs)
                                              : without_the_same(hit.divergences, theirs, control.observer.side);
      std::erase_if(hit.divergences,
                    [&](const Divergence& each) { return !control.has_lookalike && has_lookalike(each, theirs); });
    }
    if (!hit.divergences.empty() && !is_sought(hit.worst())) hit.divergences.clear();
  }
  return hits;
}

Program Reducer::shrink(Observer own, const Hit& hit, std::span<const Control> controls, std::span<const Tier> tiers) {
  constexpr size_t kVariantsInAGraph = 12;
  const Kind kind = hit.worst().kind;
  Tuning tuning = own.target == settings_.target ? settings_.tuning : own.target->tuning;
  // Variants share a build of their kernels and, unless they are likely to spoil it, a graph.
  if (own.target->batches && !is_lethal(kind) && kind != Kind::Refuses) tuning.width = kVariantsInAGraph;
  using Keeps = Variants::Keeps;
  const Keeps keeps = is_last_ops_own(kind, hit.program) ? Keeps::LastOp : Keeps::Nothing;
  Variants variants(*settings_.target, budget_for(hit.program, settings_.budget), tuning.neighbours,
                    settings_.keeps_ops ? Keeps::AllOps : keeps);
  // A report may be so large that each try takes seconds, and someone is waiting for the verdict. A try at a rare
  // divergence takes hundreds of runs.
  constexpr double kMostSecondsForAReport = 90;
  constexpr double kMostSecondsForARace = 20;
  const double seconds = experiments_.runs() > 1 ? kMostSecondsForARace
                         : settings_.keeps_ops   ? kMostSecondsForAReport
                                                 : INFINITY;
  const Clock::time_point start = Clock::now();
  return stridefuzz::minimize(
      hit.program, variants, tuning,
      [&](std::span<const Program> programs) {
        if (seconds_since(start) > seconds) return std::vector<bool>(programs.size());
        std::vector<bool> fails;
        for (const Hit& each : failing(own, programs, hit.worst(), controls))
          fails.push_back(!each.divergences.empty());
        // A bug in one variant may spoil the results of the others in its graph, so the one to go on with runs alone.
        for (size_t i = 0; i < fails.size() && own.target->batches && programs.size() > 1; ++i) {
          if (!fails[i]) continue;
          fails[i] = !failing(own, programs.subspan(i, 1), hit.worst(), controls).front().divergences.empty();
          if (fails[i]) break;
        }
        return fails;
      },
      tiers);
}

// A wrong layout is handed on by every later call, none of which is to blame.
void Reducer::go_to_first_wrong_layout(Hit& hit) {
  const Target& target = *settings_.target;
  const std::vector<Program> parts = experiments_.prefixes(hit.program);
  const std::vector<Divergences> shown = experiments_.run(subject(), parts);
  for (size_t i = 0; i < parts.size(); ++i) {
    Hit part{parts[i], shown[i]};
    if (settings_.baseline != Baseline::None && !shown[i].empty())
      part.divergences = experiments_.beyond(part, subject(), baseline());
    if (part.divergences.empty()) continue;
    const Kind kind = part.worst().kind;
    if ((kind < Kind::Strides && kind != Kind::Aliasing) || target.severity(kind) > target.severity(hit.worst().kind))
      continue;
    hit = std::move(part);
    return;
  }
}

Reducer::Reduced Reducer::minimize(Hit hit, std::span<const Tier> tiers) {
  const Clock::time_point start = Clock::now();
  const Target& target = *settings_.target;
  if (target.style == Style::Whole && hit.worst().kind >= Kind::Strides) go_to_first_wrong_layout(hit);
  const std::vector<Control> controls = controls_of(hit);
  const auto confirmed = [&](const Program& program) {
    std::optional<Hit> again = confirm(program, hit.worst().kind);
    for (const Control& control : controls) {
      if (again) again->divergences = experiments_.beyond(*again, subject(), control.observer);
    }
    return again && !again->divergences.empty() && is_same(again->worst().kind, hit.worst().kind) ? again
                                                                                                  : std::nullopt;
  };
  std::optional<Hit> smallest;
  // Tries are far cheaper on a lower layer, if that shows the same.
  if (const std::string_view layer = first_layer(hit); !layer.empty()) {
    const Hit there{hit.program, experiments_.run_one(below(layer), hit.program)};
    std::vector<Control> own_controls = controls;
    std::erase_if(own_controls, [](const Control& control) {
      return control.observer.target->compiles && control.observer.side == Side::Subject;
    });
    for (Control& control : own_controls) {
      if (control.observer.side == Side::Baseline) control.observer.target = below(layer).target;
    }
    if (!there.divergences.empty()) smallest = confirmed(shrink(below(layer), there, own_controls, tiers));
  }
  if (!smallest) smallest = confirmed(shrink(subject(), hit, controls, tiers));
  Reduced reduced{smallest.value_or(hit), target.name, seconds_since(start)};
  if (const std::string_view layer = first_layer(reduced.hit); !layer.empty()) reduced.layer = layer;
  return reduced;
}

// It is worked out on the first layer, so that every target above that gives the bug the same signature.
Signature Reducer::sign(const Reduced& reduced) {
  const Target& layer = target_named(reduced.layer);
  Hit hit = reduced.hit;
  if (&layer != settings_.target) {
    const Divergences there = experiments_.run_one(below(layer.name), hit.program);
    const auto same =
        std::ranges::find_if(there, [&](const Divergence& each) { return each.shows_the_same(hit.worst()); });
    if (same != there.end()) hit.divergences = {*same};
  }
  const Symptom symptom = symptom_of_case(hit.program, hit.worst(), layer);
  Signature signature = signature_of(symptom, layer.name);
  if (!symptom.place.empty()) return signature;
  if (settings_.refine) settings_.refine(signature, hit);
  if (settings_.target->style != Style::Whole) return signature;
  // Whatever reads a tensor that is wrong already goes wrong too, and none of that is to blame.
  for (const Program& part : experiments_.prefixes(hit.program)) {
    const Divergences shown = experiments_.run_one(&layer == settings_.target ? subject() : below(layer.name), part);
    if (shown.empty() || shown.front().kind > Kind::Strides) continue;
    signature.place = "after:" + signature_of({.ops = symptom_of_case(part, shown.front(), layer).ops}, "").place;
    break;
  }
  return signature;
}

std::optional<Hit> Reducer::suspect_behind(const Hit& hit) {
  const Target& target = *settings_.target;
  if (target.style == Style::Whole || !hit.program.calls.back().op->has_rule()) return std::nullopt;
  const bool lethal = is_lethal(hit.worst().kind);
  std::vector<Program> programs = experiments_.testbed().nested_calls(target, hit.program, {.brief = lethal});
  // A crash is in the call that started last.
  if (lethal) std::ranges::reverse(programs);
  const size_t nested = programs.size();
  offer_plainer_ops(hit.program, settings_.budget, 0, [&](Program plainer) {
    if (is_well_formed(plainer)) programs.push_back(std::move(plainer));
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
