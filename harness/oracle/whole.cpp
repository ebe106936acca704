#include "harness/oracle/whole.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>
#include <utility>

#include "harness/generate/inline_operands.h"
#include "harness/generate/reshaping.h"
#include "harness/oracle/turns.h"
#include "harness/oracle/unsupported.h"
#include "harness/program/printer.h"
#include "harness/program/usage.h"
#include "harness/trace/compare_gradients.h"
#include "reference/model/dense_strides.h"

namespace stridefuzz {
namespace {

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

// The tensors that the end of a program shows, each with a site that does not depend on how inputs are handed over.
std::vector<std::pair<Ref, Site>> shown_tensors(const Program& program, int64_t turn) {
  constexpr int64_t kSitesOfAKind = int64_t{1} << 20;
  Site storage = site_of(turn, 0);
  Site input = storage + kSitesOfAKind;
  Site result = input + kSitesOfAKind;
  std::vector<std::pair<Ref, Site>> shown;
  for (int32_t i = 0; std::cmp_less(i, program.calls.size()); ++i) {
    if (program.calls[i].op->is_declaration())
      shown.emplace_back(Ref{i, 0}, program.calls[i].op == &storage_op() ? storage++ : input++);
  }
  for (const Ref ref : program.returned) shown.emplace_back(ref, result++);
  return shown;
}

Snapshot expected_end_state(const Program& program, int64_t turn, const Interpreter& reference) {
  Snapshot expected{.result_count = static_cast<int32_t>(program.returned.size()),
                    .subject = "the program",
                    .is_end_state = true,
                    .most_elements = reference.memory().budget().elements};
  const Outcome& outcome = reference.outcome(program.calls.size() - 1);
  if (outcome.status == Status::Refused) {
    expected.refusal = {outcome.error, std::string(outcome.reason)};
    return expected;
  }
  const std::vector<std::pair<Ref, Site>> shown = shown_tensors(program, turn);
  std::vector<const Storage*> declared;
  Naming names;
  for (const auto& [ref, site] : shown) {
    const bool is_result = expected.tensors.size() + program.returned.size() >= shown.size();
    const Tensor& tensor = *reference.find(ref);
    TensorState& state = expected.tensors.emplace_back();
    describe(tensor, state);
    state.site = site;
    names.apply(state);
    if (!is_result && program.calls[ref.call].op == &storage_op()) {
      declared.push_back(tensor.storage);
      continue;
    }
    state.label = is_result ? "the result" : "an input";
    state.is_inner_view = std::ranges::find(declared, tensor.storage) == declared.end() &&
                          (tensor.tracked_view || tensor.storage_offset != 0 || !is_non_overlapping_and_dense(tensor));
  }
  return expected;
}

std::string circumstances(const Task& task, size_t turn, const Target& target) {
  if (target.turns == Turns::Examples) return fmt::format("in example {}, ", turn);
  if (target.turns == Turns::Tangents) return turn > 0 ? "among the tangents, " : "";
  const bool has_layouts = has_setting(task.turns[turn].program, setting::kAgain);
  std::vector<std::string> inputs;
  for (const Declared& declared : task.turns[turn].declared) {
    if (declared.is_input) inputs.push_back(has_layouts ? to_text(declared.layout) : to_text(declared.layout.sizes));
  }
  return (turn > 0 ? fmt::format("when called again with {}{}, ", has_layouts ? "" : "sizes ", fmt::join(inputs, ", "))
                   : "") +
         (task.marked ? "with mark_dynamic, " : "");
}

void count_as_compared(const Program& program, Budget budget, Monitor& monitor) {
  Interpreter reference(budget, Tracking::LayoutsOnly);
  reference.run(program);
  const bool is_refused = reference.outcome(program.calls.size() - 1).status == Status::Refused;
  reference.rewind(0);
  for (const Call& call : program.calls) {
    if (!call.op->is_declaration()) monitor.before(call, reference);
    const Outcome& outcome = reference.step(call);
    if (call.op->is_declaration()) continue;
    if (is_refused && outcome.status == Status::Done) {
      monitor.skipped(*call.op, "leads up to a refused call, so its result is not seen");
    } else {
      monitor.compared(call, outcome);
    }
  }
}

// What the end of a program shows of its last call. An operand in memory that the program made is not seen, and is
// taken to be as it was.
CallState state_at_end(const Program& program, const CallState& before, const Snapshot& observed, Budget budget) {
  CallState after = before;
  after.refusal = observed.refusal;
  if (after.refusal) return after;
  Interpreter reference(budget, Tracking::LayoutsOnly);
  reference.run(program);
  const std::vector<std::pair<Ref, Site>> declared = shown_tensors(program, 0);
  const auto bytes_of = [](const StorageState& held) {
    return CallState::Bytes{held.nbytes, {held.bytes.begin(), held.bytes.end()}};
  };
  std::map<int64_t, size_t> storages;  // by the runner's names
  auto operand = after.operands.begin();
  for_each_operand(program.calls.back(), [&](Ref ref) {
    const auto own = std::ranges::find_if(declared, [&](const auto& each) {
      return reference.find(each.first)->storage == reference.find(ref)->storage;
    });
    if (own != declared.end()) {
      const StorageState& held = observed.tensors[own - declared.begin()].storage;
      after.storages[storages[held.name] = operand->storage] = bytes_of(held);
    } else if (operand->is_written()) {
      after.excuse = "an op without a rule writes to memory that the program does not show";
    }
    ++operand;
  });
  for (const TensorState& result : std::span(observed.tensors).subspan(declared.size())) {
    const auto [named, is_new] = storages.try_emplace(result.storage.name, after.storages.size());
    if (is_new) after.storages.push_back(bytes_of(result.storage));
    after.results.push_back({result, result.dtype.value_or(DType::UInt8), result.conj, result.neg, named->second});
  }
  return after;
}

// Each floating input gets them, if it has its storage's dtype.
Program with_plain_values(Program program, Budget budget) {
  Interpreter reference(budget);
  CallState inputs;
  std::map<int32_t, size_t> storages;  // by the positions of their declarations
  for (int32_t i = 0; std::cmp_less(i, program.calls.size()); ++i) {
    const Call& call = program.calls[i];
    reference.step(call);
    if (!call.op->is_declaration()) continue;
    const Tensor& made = *reference.find({i, 0});
    if (call.op == &storage_op()) {
      storages[i] = inputs.storages.size();
      inputs.storages.push_back({made.storage->nbytes, made.storage->bytes});
    }
    // A storage is an empty operand, which tells its dtype.
    const int32_t over = call.op == &storage_op() ? i : std::get<Ref>(call.args[InputArg::kStorage]).call;
    inputs.operands.push_back(
        {over == i ? Layout{{0}, {1}} : made.layout(), made.dtype, false, false, storages.at(over)});
  }
  const CallState plain = with_plain_values(inputs);
  for (const auto& [position, storage] : storages) {
    if (plain.storages[storage].data == inputs.storages[storage].data) continue;
    Call& declaration = program.calls[position];
    const DType dtype = std::get<DType>(declaration.args[StorageArg::kDType]);
    Scalars cells;
    for (const Element cell : values_in(plain.storages[storage].data, dtype).elements)
      cells.push_back(as_scalar({static_cast<double>(cell.real()), static_cast<double>(cell.imag())}, dtype));
    declaration.args[StorageArg::kValues] = std::move(cells);
  }
  return program;
}

}  // namespace

Divergences WholeExecutor::compare_turn(const Program& program, int64_t number, Snapshot& observed,
                                        std::string_view& excuse) const {
  if (observed.refusal) excuse = unsupported_reason(*observed.refusal);
  if (!excuse.empty()) return {};
  Interpreter reference(budget_);
  reference.run(program);
  if (forget_invalid_bools(program, reference) && !observed.refusal)
    excuse = "leaves a bool that is neither 0 nor 1, so only the other cells are compared";
  const std::vector<std::pair<Ref, Site>> shown = shown_tensors(program, number);
  observed.result_count = static_cast<int32_t>(observed.tensors.size() + program.returned.size() - shown.size());
  Naming names;
  for (size_t i = 0; i < std::min(shown.size(), observed.tensors.size()); ++i) {
    observed.tensors[i].site = shown[i].second;
    names.apply(observed.tensors[i]);
  }
  return compare(expected_end_state(program, number, reference), observed, contract_for(program, target_));
}

Verdict WholeExecutor::judge(const Staged& staged, std::span<const Task> tasks,
                             std::span<std::vector<Snapshot>> snapshots, Monitor& monitor) {
  Verdict verdict;
  std::string_view excuse;
  int64_t number = 0;
  for (size_t t = 0; t < tasks.size(); number += std::ssize(tasks[t++].turns)) {
    for (size_t turn = 0; turn < snapshots[t].size(); ++turn) {
      const Program& program = tasks[t].turns[turn].program;
      std::string_view own_excuse;
      verdict.graph = snapshots[t][turn].graph;
      for (Divergence& divergence : compare_turn(program, number + turn, snapshots[t][turn], own_excuse)) {
        divergence.position = staged.last_position;
        divergence.subject.turn = static_cast<int32_t>(number + turn);
        divergence.detail.insert(0, circumstances(tasks[t], turn, target_));
        verdict.divergences.push_back(std::move(divergence));
      }
      verdict.compared_last_call = verdict.compared_last_call || own_excuse.empty();
      if (excuse.empty()) excuse = own_excuse;
      if (t > 0 || turn > 0) continue;
      const std::vector<std::pair<Ref, Site>> shown = shown_tensors(program, 0);
      for (size_t i = 0; i < std::min(shown.size(), snapshots[0][0].tensors.size()); ++i)
        monitor.observed(shown[i].first, snapshots[0][0].tensors[i]);
    }
  }
  const bool is_transformed = target_.has(setting::kExamples) || target_.has(setting::kTangents);
  if (is_transformed && verdict.compared_last_call && snapshots[0][0].refusal && refuses_the_twin(staged.program)) {
    verdict = {};
    excuse = kRefusesTwin;
  }
  sort_worst_first(verdict.divergences, target_.contract);
  if (verdict.compared_last_call) {
    count_as_compared(staged.program, budget_, monitor);
  } else {
    monitor.skip_rest(staged.program, 0, excuse);
  }
  return verdict;
}

// Gives the reason if the target need not run the program.
std::string_view WholeExecutor::start_twin(const Program& program, Monitor& monitor, std::optional<TwinCheck>& check) {
  const Call& call = program.calls.back();
  Interpreter reference(budget_);
  reference.run(program, program.calls.size() - 1);
  monitor.before(call, reference);
  std::optional<CallState> before = operands_of(call, reference);
  if (!before) return "an operand reaches past its storage";
  if (has_undefined_operand(call, reference)) return "the reference does not know the values of an operand";
  const Perform eager = [this, call](const CallState& operands, CallConditions conditions) {
    return call_on(*eager_, call, operands, conditions, budget_);
  };
  check.emplace(call, std::move(*before), eager, contract_for(program, target_), 1, monitor);
  if (!check->excuse().empty()) return check->excuse();
  for (size_t i = 0; i < check->before().operands.size(); ++i) {
    // An op may write to more than its schema says.
    if (target_.has(setting::kInDims) && has_fixed_operands(program) &&
        check->before().packed(check->before().operands[i]) != check->right().packed(check->right().operands[i]))
      return kWritesUnbatched;
    if (check->before().operands[i].sizes != check->right().operands[i].sizes)
      return "an op without a rule resizes its operand, which only a target that runs one call at a time shows";
  }
  return {};
}

bool WholeExecutor::refuses_the_twin(const Program& program) {
  Program twin = program;
  if (has_unruled_op(program)) {
    std::optional<Sample> sample =
        sample_of(inline_operands(program, budget_, /*keep_values=*/true).value_or(program), budget_);
    if (!sample) return false;
    for (SampleTensor& tensor : sample->tensors)
      tensor = {contiguous_layout(tensor.sizes), tensor.dtype, tensor.values};
    twin = program_of(*sample);
  } else {
    twin = on_plain_inputs(program, budget_);
  }
  // It has the usual settings, but trains if the program does.
  twin.usage.clear();
  if (trains(program, target_)) twin.usage.emplace(setting::kBackward, "contiguous");
  twin = stage(twin, target_, budget_).program;
  return !twin.calls.empty() &&
         std::ranges::any_of(runner_->run(tasks_for(twin, target_, budget_)),
                             [](const std::vector<Snapshot>& turns) { return turns.back().refusal.has_value(); });
}

Verdict WholeExecutor::judge_by_twin(const Staged& staged, TwinCheck& check, std::span<const Task> tasks,
                                     std::span<std::vector<Snapshot>> snapshots, const Rerun& rerun, Monitor& monitor) {
  Verdict verdict;
  std::string_view excuse;
  for (size_t t = 0; t < tasks.size() && !verdict.diverges() && (t == 0 || verdict.compared_last_call); ++t) {
    const Snapshot& observed = snapshots[t].front();
    verdict.graph = observed.graph;
    // Any further turns are examples with the same values.
    for (size_t turn = 0; turn < snapshots[t].size() && !verdict.diverges(); ++turn)
      verdict.divergences =
          check.judge(state_at_end(tasks[t].turns[turn].program, check.before(), snapshots[t][turn], budget_), rerun);
    excuse = check.excuse();
    if (excuse.empty() && observed.refusal && refuses_the_twin(staged.program)) excuse = kRefusesTwin;
    if (!excuse.empty()) verdict.divergences.clear();
    if (t == 0) check.describe(verdict);
    verdict.compared_last_call = verdict.compared_last_call || excuse.empty();
    for (Divergence& divergence : verdict.divergences) {
      divergence.position = staged.last_position;
      divergence.subject.turn = static_cast<int32_t>(t * tasks[0].turns.size());
      divergence.detail.insert(0, tasks[t].marked ? "with mark_dynamic, " : "");
    }
  }
  if (verdict.compared_last_call) count_as_compared(staged.program, budget_, monitor);
  if (!verdict.compared_last_call) monitor.skip_rest(staged.program, 0, excuse);
  return verdict;
}

OutputValues WholeExecutor::eager_gradients(Task task, const Variation& variation) {
  Turn& turn = task.turns.front();
  // A function has its dtypes written into it.
  if (variation.in_float64 || (variation.on_one_thread && std::exchange(turn.program.threads, 1) == 1)) return {};
  int64_t terms = 0;
  for (const Declared& declared : turn.declared)
    terms = std::max(terms, declared.is_input ? declared.layout.numel() : 0);
  for (size_t i = 0; i < turn.declared.size(); ++i) {
    Declared& storage = turn.declared[i];
    if (Values cells = values_in(storage.bytes, storage.layout.dtype.value()); cells.is_floating())
      storage.bytes = bytes_of(varied(std::move(cells), variation, i, terms));
  }
  task.turns.resize(1);
  task.seed += variation.seed;
  return values_of_gradients(runner_->run({&task, 1}).front().front());
}

Verdict WholeExecutor::judge_training(const Staged& staged, const Task& task, std::span<const Snapshot> turns,
                                      const Rerun& rerun, Monitor& monitor) {
  std::string_view excuse = turns.size() < 2 ? "eager has no backward pass for the program" : "";
  if (excuse.empty() && turns[1].refusal) excuse = unsupported_reason(*turns[1].refusal);
  if (excuse.empty() && turns[1].refusal && has_unruled_op(staged.program) && refuses_the_twin(staged.program))
    excuse = kRefusesTwin;
  if (!excuse.empty()) {
    monitor.skip_rest(staged.program, 0, excuse);
    return {};
  }
  Verdict verdict{compare_gradient_layouts(turns[0], turns[1]), true, turns[1].graph};
  if (!verdict.diverges()) {
    const ValueTrial trial{.right = values_of_gradients(turns[0]),
                           .seen = values_of_gradients(turns[1]),
                           .twin = [&](const Variation& variation) { return eager_gradients(task, variation); },
                           .on_plain_values = rerun.on_plain_values};
    const ValueVerdict of_values = compare_values(trial);
    count_excuse(of_values, monitor);
    verdict.divergences = wrong_gradients(trial, of_values);
  }
  for (Divergence& divergence : verdict.divergences) divergence.position = staged.last_position;
  count_as_compared(staged.program, budget_, monitor);
  return verdict;
}

OnPlainValues WholeExecutor::check_on_plain_values(const Program& program, Monitor& monitor) {
  const Program plain = with_plain_values(program, budget_);
  if (plain == program) return OnPlainValues::IsInvalid;
  UncountedMonitor uncounted(monitor);
  const Verdict verdict = check_programs({&plain, 1}, uncounted, /*has_plain_values=*/true).front();
  return outcome_on_plain_values(verdict.compared_last_call, verdict.divergences);
}

std::vector<Verdict> WholeExecutor::check_all(std::span<const Program> programs, Monitor& monitor) {
  return check_programs(programs, monitor, /*has_plain_values=*/false);
}

std::vector<Verdict> WholeExecutor::check_programs(std::span<const Program> programs, Monitor& monitor,
                                                   bool has_plain_values) {
  std::vector<Staged> staged;
  std::vector<std::optional<TwinCheck>> twins(programs.size());
  std::vector<Verdict> verdicts(programs.size());
  std::vector<Task> tasks;
  std::vector<size_t> first_tasks{0};
  for (size_t i = 0; i < programs.size(); ++i) {
    monitor.begins_program(i);
    staged.push_back(stage(programs[i], target_, budget_, [&](const Op& op) { return runner_->has(op); }));
    Program& kept = staged.back().program;
    for (const auto& [op, excuse] : staged.back().excuses) monitor.skipped(*op, excuse);
    if (!kept.calls.empty() && !kept.calls.back().op->has_rule()) {
      std::optional<TwinCheck>& twin = twins[i];
      const std::string_view excuse = start_twin(kept, monitor, twin);
      if (twin) twin->describe(verdicts[i]);
      if (!excuse.empty()) monitor.skip_rest(std::exchange(kept, {}), 0, excuse);
    }
    if (!kept.calls.empty()) std::ranges::move(tasks_for(kept, target_, budget_), std::back_inserter(tasks));
    first_tasks.push_back(tasks.size());
  }
  for (Task& task : tasks) task.alone = programs.size() == 1;
  monitor.begins_program(Monitor::kWholeBatch);
  std::vector<std::vector<Snapshot>> snapshots = runner_->run(tasks);
  for (size_t i = 0; i < programs.size(); ++i) {
    const size_t count = first_tasks[i + 1] - first_tasks[i];
    if (count == 0) continue;
    monitor.begins_program(i);
    const std::span<const Task> own = std::span(tasks).subspan(first_tasks[i], count);
    const std::span<std::vector<Snapshot>> shown = std::span(snapshots).subspan(first_tasks[i], count);
    std::optional<TwinCheck>& twin = twins[i];
    // It costs a compile, so all turns share one.
    std::optional<OnPlainValues> plain;
    Rerun rerun{.on_plain_values = [&] {
      if (!plain) plain = check_on_plain_values(staged[i].program, monitor);
      return *plain;
    }};
    if (has_plain_values) rerun = {};
    if (trains(staged[i].program, target_)) {
      verdicts[i] = judge_training(staged[i], own.front(), shown.front(), rerun, monitor);
      if (twin) twin->describe(verdicts[i]);
    } else {
      verdicts[i] =
          twin ? judge_by_twin(staged[i], *twin, own, shown, rerun, monitor) : judge(staged[i], own, shown, monitor);
    }
    if (staged[i].last_position + 1 != programs[i].calls.size()) verdicts[i].compared_last_call = false;
    // Of several programs in a graph, none can be told to have reached its lines.
    const auto shares_graph = [&](const std::vector<Snapshot>& other) {
      return &other != shown.data() && other.front().graph == shown.front().front().graph;
    };
    if (std::ranges::none_of(snapshots, shares_graph)) verdicts[i].new_blocks = shown.front().front().new_lines;
  }
  return verdicts;
}

}  // namespace stridefuzz
