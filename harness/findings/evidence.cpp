#include "harness/findings/evidence.h"

#include <utility>

#include "harness/generate/editing.h"
#include "harness/generate/inline_operands.h"
#include "harness/minimize/variants.h"
#include "harness/oracle/staging.h"
#include "harness/os/watchdog.h"

namespace stridefuzz {
namespace {

constexpr int kAblationNeighbours = 150;

bool shows(const Divergences& divergences, const Divergence& sought) {
  return std::ranges::any_of(divergences, [&](const Divergence& each) { return each.shows_the_same(sought); });
}

}  // namespace

std::vector<Hit> hits_of(const Program& program, const Verdict& verdict, const Target& target, Budget budget) {
  std::vector<Hit> hits;
  std::optional<size_t> previous;
  for (const Divergence& divergence : verdict.divergences) {
    if (std::exchange(previous, divergence.position) == divergence.position) continue;
    Hit& hit = hits.emplace_back(Hit{program, verdict.at(divergence.position)});
    verdict.give_results(hit.program);
    if (target.style != Style::Whole) {
      end_at(hit.program, divergence.position);
      if (divergence.position == verdict.divergences.back().position && !verdict.inlined.empty())
        decode_program(verdict.inlined, hit.program);
      for (Divergence& own : hit.divergences) own.position = hit.program.calls.size() - 1;
      continue;
    }
    std::vector<bool> later(divergence.position + 1);
    later.resize(program.calls.size(), true);
    remove_calls(hit.program, std::move(later));
    const Program staged = stage(hit.program, target, budget_for(program, budget)).program;
    if (!staged.calls.empty()) hit.program = staged;
    for (Divergence& own : hit.divergences) own.position = hit.program.calls.size() - 1;
  }
  return hits;
}

Company company_of(size_t position, std::span<const Program> programs, std::span<const Verdict> verdicts,
                   const Target& target) {
  // A crash takes the whole batch with it.
  const bool by_graph = target.batches && verdicts[position].graph >= 0;
  Company company;
  for (size_t i = 0; i < programs.size(); ++i) {
    const bool ran_with_it = by_graph ? verdicts[i].graph == verdicts[position].graph : i < position;
    if (i == position) company.place = company.programs.size();
    if (i != position && ran_with_it && !verdicts[i].is_unsafe()) company.programs.push_back(programs[i]);
  }
  return company;
}

Divergences without_the_same(Divergences ours, const Divergences& theirs) {
  std::erase_if(ours, [&](const Divergence& own) { return shows(theirs, own); });
  return ours;
}

// Reaching outside memory may crash in one process and not in another.
bool has_lookalike(const Divergence& ours, const Divergences& theirs) {
  return std::ranges::any_of(theirs, [&](const Divergence& other) {
    const bool holds_memory = ours.aspect == Aspect::Elements || ours.aspect == Aspect::Cells;
    return (holds_memory && other.is_about_the_same(ours)) || other.is_unsafe();
  });
}

std::vector<Divergences> Experiments::run(Observer observer, std::span<const Program> programs, Conditions conditions) {
  tries_ += std::ssize(programs);
  conditions.runs = runs_;
  const std::vector<Verdict> verdicts = testbed_.run(observer.side, *observer.target, programs, conditions);
  std::vector<Divergences> last(programs.size());
  for (size_t i = 0; i < programs.size(); ++i) last[i] = verdicts[i].at(programs[i].calls.size() - 1);
  return last;
}

Rate Experiments::rate_of(Observer observer, const Program& program) {
  constexpr int64_t kEnoughHits = 10;
  constexpr int64_t kMostRuns = 4000;
  constexpr double kMostSeconds = 4;
  Rate rate;
  const Clock::time_point start = Clock::now();
  while (rate.hits < kEnoughHits && rate.runs < kMostRuns && seconds_since(start) < kMostSeconds) {
    const Verdict verdict = testbed_.run_one(
        observer.side, *observer.target, program,
        {.fresh = true, .runs = kMostRuns - rate.runs, .seconds = kMostSeconds - seconds_since(start)});
    rate.runs += verdict.runs;
    if (verdict.at(program.calls.size() - 1).empty()) break;
    ++rate.hits;
  }
  return rate;
}

Divergences Experiments::beyond(const Hit& hit, Observer own, Observer other, const Divergences& theirs) {
  Divergences rest = without_the_same(hit.divergences, theirs);
  if (std::ranges::none_of(rest, [&](const Divergence& each) { return has_lookalike(each, theirs); })) return rest;
  const Divergences theirs_again = run_one(other, hit.program, {.fill = kFill});
  const Divergences ours_again = run_one(own, hit.program, {.fill = kFill});
  Divergences unsteady = without_the_same(theirs, theirs_again);
  for (const Divergence& each : without_the_same(theirs_again, theirs)) unsteady.push_back(each);
  std::erase_if(rest, [&](const Divergence& each) {
    return shows(theirs_again, each) || has_lookalike(each, unsteady) ||
           (has_lookalike(each, theirs) && !shows(ours_again, each));
  });
  return rest;
}

std::vector<Program> Experiments::ablations(const Program& program, const Signature& signature, const Target& target,
                                            std::span<const Signature> avoided) const {
  Signature named = signature;
  named.needs.bits[Features::kResult] &= ~kOfDivergence;
  std::vector<Signature> wanted = one_thing_less(named);
  Variants variants(target, budget_for(program, budget_), kAblationNeighbours, Variants::Keeps::LastOp);
  const bool is_one_call = target.style != Style::Whole;
  Program start = is_one_call
                      ? inline_operands(program, budget_for(program, budget_), /*keep_values=*/false).value_or(program)
                      : program;
  start.usage = program.usage;
  const std::optional<Variant> original = variants.measure(std::move(start));
  std::vector<Program> found;
  if (!original) return found;
  for (const Tier tier : kTiers) {
    if (wanted.empty()) break;
    variants.visit(*original, tier, [&](Variant variant) {
      Signature calls = signature_of_calls(variant.program, variant.features, named.kind);
      if (is_one_call) calls.earlier_count = 0;
      // With no element left, or with another outcome, nothing could show.
      const Features& before = original->features.back();
      const bool is_emptied = (calls.needs.bits.back() & ~before.bits.back() & bit(Feature::Empty)) != 0;
      if (named.occurs_in(calls) || variant.program.usage != program.usage || is_emptied ||
          calls.needs.reason() != before.reason())
        return false;
      if (std::ranges::any_of(avoided, [&](const Signature& other) { return other.occurs_in(calls); })) return false;
      if (std::erase_if(wanted, [&](const Signature& weaker) { return weaker.occurs_in(calls); }) > 0)
        found.push_back(std::move(variant.program));
      return wanted.empty();
    });
  }
  return found;
}

std::vector<Program> Experiments::prefixes(const Program& program) const {
  Interpreter reference(budget_, Tracking::LayoutsOnly);
  reference.run(program);
  std::vector<Program> parts;
  for (int32_t i = 0; std::cmp_less(i + 1, program.calls.size()); ++i) {
    if (program.calls[i].op->is_declaration() || reference.find({i, 0}) == nullptr) continue;
    parts.push_back({{program.calls.begin(), program.calls.begin() + i + 1}, {{i, 0}}});
    parts.back().usage = program.usage;
    remove_unused_declarations(parts.back());
  }
  return parts;
}

std::vector<Program> Experiments::single_calls(const Program& program) const {
  std::vector<Program> parts = prefixes(program);
  if (parts.empty()) return parts;
  parts.push_back(program);
  std::vector<Program> calls;
  for (const Program& part : parts) {
    if (std::optional<Program> alone = inline_operands(part, budget_, /*keep_values=*/false))
      calls.emplace_back(std::move(*alone)).usage = program.usage;
  }
  return calls;
}

}  // namespace stridefuzz
