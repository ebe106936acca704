#include "harness/oracle/whole.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>
#include <utility>

#include "harness/generate/editing.h"
#include "harness/generate/inline_operands.h"
#include "harness/generate/reshaping.h"
#include "harness/oracle/turns.h"
#include "harness/oracle/unsupported.h"
#include "harness/program/printer.h"
#include "harness/program/usage.h"
#include "reference/model/dense_strides.h"

namespace stridefuzz {
namespace {

std::string circumstances(const Task& task, size_t turn, const Target& target) {
  // With a call that has no rule, all examples are alike.
  if (target.turns == Turns::Examples && has_unruled_op(task.turns[turn].program)) return "";
  if (target.turns == Turns::Examples) return fmt::format("in example {}, ", turn);
  if (target.turns == Turns::Tangents) return turn > 0 ? "among the tangents, " : "";
  const bool has_layouts = has_setting(task.turns[turn].program, setting::kAgain);
  std::vector<std::string> inputs;
  for (const TensorState& declared : task.turns[turn].declared.tensors) {
    if (task.turns[turn].is_input(declared))
      inputs.push_back(has_layouts ? to_text(declared) : to_text(declared.sizes));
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

// Gives plain values to each floating input that has its storage's dtype.
Program with_plain_values(Program program, Budget budget) {
  const Snapshot declared = turn_of(program, budget).declared;
  const Snapshot plain = with_plain_values(declared);
  size_t next = 0;
  for (Call& call : program.calls) {
    if (!call.op->is_declaration()) continue;
    const TensorState& storage = plain.tensors[next];
    const bool is_same = std::ranges::equal(storage.storage.bytes, declared.tensors[next++].storage.bytes);
    if (call.op != &storage_op() || is_same || category(storage.dtype) < Category::Floating) continue;
    Scalars cells;
    for (const Element cell : values_in(storage.storage.bytes, storage.dtype).elements)
      cells.push_back(as_scalar({static_cast<double>(cell.real()), static_cast<double>(cell.imag())}, storage.dtype));
    call.args[StorageArg::kValues] = std::move(cells);
  }
  return program;
}

// A transform need not support every op, nor a compiler every op that has no rule.
bool may_refuse(const Program& program, const Target& target) {
  return target.turns >= Turns::Examples || has_unruled_op(program);
}

// The program on contiguous inputs. If it has a call without a rule, each call that the target need not support, by
// itself and on operands that keep their values.
std::vector<Program> plain_twins_of(const Program& program, const Target& target, Budget budget) {
  if (!has_unruled_op(program)) return {on_plain_inputs(program, budget)};
  std::vector<Program> twins;
  for (size_t i = 0; i < program.calls.size(); ++i) {
    const Op& op = *program.calls[i].op;
    if (op.is_declaration() || (op.has_rule() && target.turns < Turns::Examples)) continue;
    Program start = program;
    end_at(start, i);
    std::optional<Sample> sample =
        sample_of(inline_operands(start, budget, /*keep_values=*/true).value_or(start), budget);
    if (!sample) continue;
    for (SampleTensor& tensor : sample->tensors)
      tensor = {contiguous_layout(tensor.sizes), tensor.dtype, tensor.values};
    twins.push_back(program_of(*sample));
    twins.back().calls.back().results = program.calls[i].results;
  }
  return twins;
}

}  // namespace

bool WholeExecutor::refuses_the_twin(const Program& program) {
  std::vector<Task> tasks;
  for (Program& twin : plain_twins_of(program, target_, budget_)) {
    // The twin runs with default settings, except that it trains if the program does.
    twin.usage.clear();
    if (trains(program, target_)) twin.usage.emplace(setting::kBackward, "contiguous");
    if (has_setting(program, setting::kComposed))
      twin.usage.emplace(setting::kComposed, setting_of(program, setting::kComposed));
    twin = stage(twin, target_, budget_).program;
    if (!twin.calls.empty()) std::ranges::move(tasks_for(twin, target_, budget_), std::back_inserter(tasks));
  }
  for (Task& task : tasks) task.alone = tasks.size() == 1;
  return std::ranges::any_of(runner_->run(tasks),
                             [](const std::vector<Snapshot>& turns) { return turns.back().refusal.has_value(); });
}

OnPlainValues WholeExecutor::check_on_plain_values(const Program& program, Monitor& monitor) {
  const Program plain = with_plain_values(program, budget_);
  if (plain == program) return OnPlainValues::IsInvalid;
  UncountedMonitor uncounted(monitor);
  const Verdict verdict = check_programs({&plain, 1}, uncounted, /*has_plain_values=*/true).front();
  return outcome_on_plain_values(verdict.compared_last_call, verdict.divergences);
}

Divergences WholeExecutor::compare_end(Trial& trial, const EndState& end, const Snapshot& observed, Monitor& monitor) {
  const Contract contract = contract_for(trial.staged.program, target_);
  Divergences found = compare(end.expected, observed, contract);
  if (end.outputs.empty() || !leaves_values(found, contract)) return found;
  std::optional<ValueTrial> values = trial_for(trial.on_eager, observed, end.outputs);
  if (!values) return found;
  values->twin = vary(trial.eager.value(), trial.on_eager, end.outputs);
  values->is_free = end.is_free;
  values->take_tolerances_of(*trial.staged.program.calls.back().op);
  values->most_elements = most_elements(trial.eager->operands);
  if (!trial.has_plain_values) {
    values->on_plain_values = [&] {
      if (!trial.on_plain_values) trial.on_plain_values = check_on_plain_values(trial.staged.program, monitor);
      return *trial.on_plain_values;
    };
  }
  const ValueVerdict verdict = compare_values(*values);
  count_excuse(verdict, monitor);
  if (verdict.excuse == ValueVerdict::Excuse::Declared)
    monitor.excused("values are ones that PyTorch does not promise");
  std::ranges::move(wrong_values(end.expected, observed, end.outputs, *values, verdict), std::back_inserter(found));
  return found;
}

std::string WholeExecutor::judge(Trial& trial, std::span<std::vector<Snapshot>> snapshots, Monitor& monitor) {
  Verdict& verdict = trial.verdict;
  Interpreter reference(budget_);
  std::string excuse;
  int64_t number = 0;
  for (size_t t = 0; t < trial.tasks.size(); number += std::ssize(trial.tasks[t++].turns)) {
    for (size_t turn = 0; turn < snapshots[t].size(); ++turn) {
      const Program& program = trial.tasks[t].turns[turn].program;
      Snapshot& observed = snapshots[t][turn];
      verdict.graph = observed.graph;
      if (const std::string_view why = observed.refusal ? unsupported_reason(*observed.refusal) : ""; !why.empty()) {
        if (excuse.empty()) excuse = why;
        continue;
      }
      const EndState end = end_state_of(program, number + turn, trial.eager ? &trial.on_eager : nullptr,
                                        contract_for(program, target_), reference);
      const bool is_partial = end.has_invalid_bools && !observed.refusal;
      if (is_partial && excuse.empty())
        excuse = "leaves a bool that is neither 0 nor 1, so only the other cells are compared";
      verdict.compared_last_call = verdict.compared_last_call || !is_partial;
      prepare_for_comparison(observed, program, number + turn);
      for (Divergence& divergence : compare_end(trial, end, observed, monitor)) {
        divergence.subject.turn = static_cast<int32_t>(number + turn);
        divergence.detail.insert(0, circumstances(trial.tasks[t], turn, target_));
        verdict.divergences.push_back(std::move(divergence));
      }
      const std::vector<std::pair<Ref, Site>> shown = shown_tensors(program, 0);
      for (size_t i = 0; i < std::min(shown.size(), observed.tensors.size()) && number + turn == 0; ++i)
        monitor.observed(shown[i].first, observed.tensors[i]);
    }
  }
  if (may_refuse(trial.staged.program, target_) && verdict.diverges() && snapshots[0][0].refusal &&
      refuses_the_twin(trial.staged.program)) {
    verdict.divergences.clear();
    verdict.compared_last_call = false;
    excuse = kRefusesTwin;
  }
  return verdict.compared_last_call ? "" : excuse;
}

// The first turn has run on eager.
std::string WholeExecutor::judge_training(Trial& trial, std::span<Snapshot> turns, Monitor& monitor) {
  if (turns.size() < 2) return "eager has no backward pass for the program";
  Snapshot& observed = turns[1];
  if (observed.refusal && !unsupported_reason(*observed.refusal).empty())
    return std::string(unsupported_reason(*observed.refusal));
  if (observed.refusal && may_refuse(trial.staged.program, target_) && refuses_the_twin(trial.staged.program))
    return std::string(kRefusesTwin);
  const Turn& first = trial.tasks[0].turns[0];
  const Perform on_eager = [&](const Snapshot& declared, CallConditions conditions) {
    Task task{.turns = {{first.program, declared}}, .leaves = trial.tasks[0].leaves, .seed = conditions.seed};
    task.turns[0].program.threads = conditions.threads;
    return runner_->run({&task, 1}).front().front();
  };
  trial.eager = {on_eager, first.declared, {.threads = first.program.threads}};
  trial.on_eager = turns[0];
  for (size_t i = 0; i < observed.tensors.size(); ++i) observed.tensors[i].site = static_cast<Site>(i);
  trial.verdict.divergences = compare_end(trial, end_of_training(turns[0]), observed, monitor);
  trial.verdict.compared_last_call = true;
  trial.verdict.graph = observed.graph;
  return "";
}

// Gives the reason if the target need not run the program.
std::string_view WholeExecutor::run_on_eager(Trial& trial, Monitor& monitor) {
  const Turn& turn = trial.tasks[0].turns[0];
  Interpreter reference(budget_, Tracking::LayoutsOnly);
  reference.run(turn.program);
  if (reference.outcome(turn.program.calls.size() - 1).status == Status::Refused) return {};
  const Runs& eager =
      trial.eager.emplace(Runs{eager_.function_of(turn.program, contract_for(turn.program, target_), monitor),
                               turn.declared,
                               {.threads = turn.program.threads}});
  trial.on_eager = eager.perform(eager.operands, eager.conditions);
  if (trial.on_eager.refusal || trial.on_eager.tensors.size() != shown_tensors(turn.program, 0).size())
    return "eager takes the calls one by one, but not as a function";
  // An op may write to more than its schema says.
  for (size_t i = 0; i < turn.declared.tensors.size() && target_.has(setting::kInDims); ++i) {
    if (has_fixed_operands(turn.program) &&
        !std::ranges::equal(turn.declared.tensors[i].storage.bytes, trial.on_eager.tensors[i].storage.bytes))
      return kWritesUnbatched;
  }
  return {};
}

WholeExecutor::Trial WholeExecutor::prepare(const Program& program, Monitor& monitor) {
  Trial trial{Staged(program)};
  Staged& staged = trial.staged;
  // What staging leaves out may change the operands of the other calls.
  for (size_t checked = SIZE_MAX;
       checked != staged.positions.size() && (checked == SIZE_MAX || has_unruled_op(staged.program));) {
    if (has_unruled_op(staged.program)) eager_.check(staged, contract_for(program, target_), monitor, trial.verdict);
    checked = staged.positions.size();
    staged = stage(std::move(staged), target_, budget_, [&](const Op& op) { return runner_->has(op); });
  }
  for (const auto& [op, excuse] : staged.excuses) monitor.skipped(*op, excuse);
  monitor.reaches(staged.program.calls.empty() ? program.calls.size() - 1 : staged.last_position());
  if (staged.program.calls.empty()) return trial;
  trial.tasks = tasks_for(staged.program, target_, budget_);
  if (!has_unruled_op(staged.program) || trains(staged.program, target_)) return trial;
  if (const std::string_view excuse = run_on_eager(trial, monitor); !excuse.empty()) {
    monitor.skip_rest(staged.program, 0, excuse);
    trial.tasks.clear();
  }
  return trial;
}

std::vector<Verdict> WholeExecutor::check_all(std::span<const Program> programs, Monitor& monitor) {
  return check_programs(programs, monitor, /*has_plain_values=*/false);
}

std::vector<Verdict> WholeExecutor::check_programs(std::span<const Program> programs, Monitor& monitor,
                                                   bool has_plain_values) {
  std::vector<Trial> trials;
  std::vector<Task> tasks;
  std::vector<size_t> owners;  // the program of each task
  for (const Program& program : programs) {
    monitor.begins_program(trials.size());
    Trial& trial = trials.emplace_back(prepare(program, monitor));
    trial.has_plain_values = has_plain_values;
    for (const Task& task : trial.tasks) tasks.emplace_back(task).alone = programs.size() == 1;
    owners.resize(tasks.size(), trials.size() - 1);
  }
  monitor.begins_programs({});
  std::vector<std::vector<Snapshot>> snapshots = runner_->run(tasks, [&](std::span<const size_t> begun) {
    std::set<size_t> running;
    for (const size_t task : begun) running.insert(owners.at(task));
    monitor.begins_programs(std::vector(running.begin(), running.end()));
  });
  std::vector<Verdict> verdicts;
  std::span<std::vector<Snapshot>> rest = snapshots;
  for (Trial& trial : trials) {
    const std::span<std::vector<Snapshot>> own = rest.first(trial.tasks.size());
    rest = rest.subspan(own.size());
    const Program& kept = trial.staged.program;
    Verdict& verdict = trial.verdict;
    if (!own.empty()) {
      monitor.begins_program(verdicts.size());
      const std::string excuse =
          trains(kept, target_) ? judge_training(trial, own[0], monitor) : judge(trial, own, monitor);
      excuse.empty() ? count_as_compared(kept, budget_, monitor) : monitor.skip_rest(kept, 0, excuse);
      if (verdict.excuse.empty()) verdict.excuse = excuse;
      // New lines of Python cannot be credited to one program of a shared graph.
      const auto shares_graph = [&](const std::vector<Snapshot>& other) {
        return &other != own.data() && other[0].graph == own[0][0].graph;
      };
      if (std::ranges::none_of(snapshots, shares_graph)) verdict.new_blocks = own[0][0].new_lines;
    }
    std::erase_if(verdict.of_eager, [&](const EagersResults& each) {
      return !verdict.compared_last_call || std::ranges::count(trial.staged.positions, each.position) == 0;
    });
    sort_worst_first(verdict.divergences, target_.contract);
    for (Divergence& divergence : verdict.divergences) divergence.position = trial.staged.last_position();
    if (trial.staged.last_position() + 1 != programs[verdicts.size()].calls.size()) verdict.compared_last_call = false;
    verdicts.push_back(std::move(verdict));
  }
  return verdicts;
}

}  // namespace stridefuzz
