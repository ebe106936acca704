#include "harness/compare/whole.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>
#include <utility>

#include "harness/cases/printer.h"
#include "harness/compare/comparison.h"
#include "harness/targets/unsupported.h"

namespace stridefuzz {
namespace {

void compare_digests(const Snapshot& snapshot, Comparison& comparison) {
  std::map<std::vector<uint8_t>, std::string> by_bytes;
  for (size_t i = 0; i < snapshot.digests.size(); ++i) {
    const std::vector<uint8_t>& bytes = snapshot.storages[snapshot.tensors[i].storage].bytes;
    for (const std::string& digest : snapshot.digests[i]) {
      if (by_bytes.try_emplace(bytes, digest).first->second != digest)
        comparison.report(Kind::Values, fmt::format("equal storages of {} bytes have different hashes", bytes.size()));
    }
  }
}

// A write through another dtype can leave a bool that is neither 0 nor 1. Copying that back to an input is undefined.
bool forget_invalid_bools(const Program& program, Interpreter& reference) {
  bool any = false;
  for (int32_t i = 0; std::cmp_less(i, program.calls.size()); ++i) {
    const Tensor* tensor = reference.find({i, 0});
    if (tensor == nullptr || tensor->dtype != DType::Bool) continue;
    Storage& storage = *tensor->storage;
    for (size_t at = 0; at < storage.bytes.size(); ++at) {
      if (storage.bytes[at] > 1) any = std::exchange(storage.defined[at], 0) != 0 || any;
    }
  }
  return any;
}

void compare_state(const Turn& turn, const Interpreter& reference, const Snapshot& snapshot, Comparison& comparison) {
  const Program& program = turn.program;
  if (snapshot.tensors.size() != turn.declared.size() + program.returned.size()) {
    return comparison.report(
        Kind::Shape, fmt::format("there are {} results; expected {}", snapshot.tensors.size() - turn.declared.size(),
                                 program.returned.size()));
  }
  int32_t next = 0;
  for (int32_t i = 0; std::cmp_less(i, program.calls.size()); ++i) {
    if (program.calls[i].op == &storage_op()) comparison.declared_storage(*reference.find({i, 0}), {0, next++});
    if (program.calls[i].op == &input_op()) comparison.shown(*reference.find({i, 0}), {0, next++}, "an input");
  }
  for (const Ref ref : program.returned) comparison.shown(*reference.find(ref), {0, next++}, "the result");
  compare_digests(snapshot, comparison);
}

void show(const Program& program, Snapshot& snapshot, Watcher& watcher) {
  Refs refs;
  for (int32_t i = 0; std::cmp_less(i, program.calls.size()); ++i) {
    if (program.calls[i].op->is_declaration()) refs.push_back({i, 0});
  }
  for (const Ref ref : program.returned) refs.push_back(ref);
  for (int32_t i = 0; std::cmp_less(i, std::min(refs.size(), snapshot.tensors.size())); ++i)
    watcher.sighted(sight(snapshot, {0, i}, refs[i]));
}

std::string circumstances(const Task& task, size_t turn) {
  std::vector<std::string> sizes;
  for (const Declared& declared : task.turns[turn].declared) {
    if (declared.is_input) sizes.push_back(to_text(declared.layout.sizes));
  }
  return (turn > 0 ? fmt::format("when called again with sizes {}, ", fmt::join(sizes, ", ")) : "") +
         (task.marked ? "with mark_dynamic, " : "");
}

void count_as_compared(const Program& program, Budget budget, Watcher& watcher) {
  Interpreter reference(budget, Tracking::LayoutsOnly);
  reference.run(program);
  const bool is_refused = reference.outcome(program.calls.size() - 1).status == Status::Refused;
  reference.rewind(0);
  for (const Call& call : program.calls) {
    if (!call.op->is_declaration()) watcher.before(call, reference);
    const Outcome& outcome = reference.step(call);
    if (call.op->is_declaration()) continue;
    if (is_refused && outcome.status == Status::Done) {
      watcher.skipped(*call.op, "leads up to a refused call, so its result is not seen");
    } else {
      watcher.compared(call, outcome);
    }
  }
}

}  // namespace

Verdict WholeJudge::compare(const Turn& turn, Snapshot& snapshot, std::string_view& excuse) const {
  Interpreter reference(budget_);
  reference.run(turn.program);
  if (forget_invalid_bools(turn.program, reference))
    excuse = "leaves a bool that is neither 0 nor 1, so only the other cells are compared";
  const Outcome& outcome = reference.outcome(turn.program.calls.size() - 1);
  Comparison comparison(reference, snapshot, target_.contract);
  if (snapshot.refusal) {
    // Compilers wrap what they raise, so the class of a refusal is not compared.
    excuse = unsupported_reason(*snapshot.refusal);
    if (!excuse.empty() || outcome.status == Status::Refused) return std::nullopt;
    return Divergence{0, Kind::Refuses, "the program is refused: " + snapshot.refusal->message, false,
                      snapshot.refusal->origin};
  }
  if (outcome.status == Status::Refused) {
    comparison.report(Kind::Accepts, fmt::format("the program is accepted; expected a refusal ({})", outcome.reason));
    for (int32_t i = 0; std::cmp_less(i, snapshot.tensors.size()); ++i) comparison.bounds({0, i}, "the result");
  } else {
    compare_state(turn, reference, snapshot, comparison);
  }
  const auto& worst = comparison.worst();
  return worst ? Verdict(Divergence{0, worst->first, worst->second}) : std::nullopt;
}

Verdict WholeJudge::judge(const Staged& staged, std::span<const Task> tasks, std::span<std::vector<Snapshot>> snapshots,
                          Watcher& watcher) const {
  Verdict worst;
  std::string_view excuse;
  bool compared = false;
  for (size_t t = 0; t < tasks.size(); ++t) {
    for (size_t turn = 0; turn < snapshots[t].size(); ++turn) {
      if (t == 0 && turn == 0 && watcher.wants_sightings()) show(tasks[0].turns[0].program, snapshots[0][0], watcher);
      std::string_view own_excuse;
      Verdict verdict = compare(tasks[t].turns[turn], snapshots[t][turn], own_excuse);
      compared = compared || own_excuse.empty();
      if (excuse.empty()) excuse = own_excuse;
      if (!verdict || (worst && !target_.contract.is_worse(verdict->kind, worst->kind))) continue;
      verdict->position = staged.last_position;
      verdict->detail.insert(0, circumstances(tasks[t], turn));
      worst = std::move(verdict);
    }
  }
  if (compared) {
    count_as_compared(staged.program, budget_, watcher);
  } else {
    skip_rest(staged.program, 0, excuse, watcher);
  }
  return worst;
}

std::vector<Verdict> WholeJudge::check_all(std::span<const Program> programs, Watcher& watcher) {
  std::vector<Staged> staged;
  std::vector<Task> tasks;
  std::vector<size_t> first_tasks{0};
  for (const Program& program : programs) {
    staged.push_back(stage(program, target_, budget_, [&](const Op& op) { return runner_->has(op); }));
    for (const auto& [op, excuse] : staged.back().excuses) watcher.skipped(*op, excuse);
    if (!staged.back().program.calls.empty()) {
      for (Task& task : tasks_for(staged.back().program, target_, budget_)) tasks.push_back(std::move(task));
    }
    first_tasks.push_back(tasks.size());
  }
  for (Task& task : tasks) task.alone = programs.size() == 1;
  std::vector<std::vector<Snapshot>> snapshots = runner_->run(tasks);
  std::vector<Verdict> verdicts;
  for (size_t i = 0; i < programs.size(); ++i) {
    const size_t count = first_tasks[i + 1] - first_tasks[i];
    verdicts.push_back(judge(staged[i], std::span(tasks).subspan(first_tasks[i], count),
                             std::span(snapshots).subspan(first_tasks[i], count), watcher));
  }
  return verdicts;
}

}  // namespace stridefuzz
