#include "harness/findings/experiments.h"

#include <utility>

#include "harness/generate/editing.h"
#include "harness/oracle/staging.h"
#include "harness/os/watchdog.h"

namespace stridefuzz {
namespace {

bool shows(const Divergences& divergences, const Divergence& sought, Side side) {
  const bool has_message = side == Side::Baseline && (sought.kind == Kind::Refuses || sought.kind == Kind::ErrorClass);
  return std::ranges::any_of(divergences, [&](const Divergence& each) {
    return each.shows_the_same(sought) && (!has_message || words_of(each.detail) == words_of(sought.detail));
  });
}

// What a kernel reads beyond its operands is then the same in every process.
Program with_margins(Program program) {
  constexpr int64_t kCells = 256;
  for (Call& call : program.calls) {
    if (call.op == &input_op() && type_of(call.args[InputArg::kDType]) == ArgType::None)
      call.args[InputArg::kOffset] = exact_add(std::get<int64_t>(call.args[InputArg::kOffset]), kCells);
    if (call.op != &storage_op()) continue;
    auto& cells = std::get<int64_t>(call.args[StorageArg::kCells]);
    cells += 2 * kCells;
    if (auto* values = std::get_if<Scalars>(&call.args[StorageArg::kValues])) {
      for (size_t i = 0; std::ssize(*values) < cells - (2 * kCells); ++i) values->push_back(Scalar((*values)[i]));
      values->insert(values->begin(), kCells, Scalar::of_int(1));
      values->insert(values->end(), kCells, Scalar::of_int(1));
    }
  }
  return program;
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

BatchMates batch_mates_of(size_t position, std::span<const Program> programs, std::span<const Verdict> verdicts,
                          const Target& target) {
  // A crash takes the whole batch with it.
  const bool by_graph = target.batches && verdicts[position].graph >= 0;
  BatchMates mates;
  for (size_t i = 0; i < programs.size(); ++i) {
    const bool ran_with_it = by_graph ? verdicts[i].graph == verdicts[position].graph : i < position;
    if (i == position) mates.place = mates.programs.size();
    if (i != position && ran_with_it && !verdicts[i].is_unsafe()) mates.programs.push_back(programs[i]);
  }
  return mates;
}

Divergences without_the_same(Divergences ours, const Divergences& theirs, Side side) {
  std::erase_if(ours, [&](const Divergence& own) { return shows(theirs, own, side); });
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
  Divergences rest = without_the_same(hit.divergences, theirs, other.side);
  if (std::ranges::none_of(rest, [&](const Divergence& each) { return has_lookalike(each, theirs); })) return rest;
  const Divergences theirs_again = run_one(other, hit.program, {.fill = kFill});
  const Divergences ours_again = run_one(own, hit.program, {.fill = kFill});
  Divergences unsteady = without_the_same(theirs, theirs_again);
  for (const Divergence& each : without_the_same(theirs_again, theirs)) unsteady.push_back(each);
  std::erase_if(rest, [&](const Divergence& each) {
    return shows(theirs_again, each, other.side) || has_lookalike(each, unsteady) ||
           (has_lookalike(each, theirs) && !shows(ours_again, each, other.side));
  });
  // Only fresh memory is filled, so a read beside an operand may give the same garbage in every run.
  const auto may_be_garbage = [&](const Divergence& each) {
    return each.kind == Kind::Values && has_lookalike(each, theirs);
  };
  if (!has_unruled_op(hit.program) || std::ranges::none_of(rest, may_be_garbage)) return rest;
  const Program padded = with_margins(hit.program);
  const Divergences ours_padded = run_one(own, padded);
  if (!ours_padded.empty() && without_the_same(ours_padded, run_one(other, padded), other.side).empty())
    std::erase_if(rest, may_be_garbage);
  return rest;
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

}  // namespace stridefuzz
