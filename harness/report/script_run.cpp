#include "harness/report/script_run.h"

#include <fmt/ranges.h>

#include <deque>

#include "harness/oracle/staging.h"
#include "harness/oracle/turns.h"
#include "harness/program/op_table.h"
#include "harness/program/usage.h"
#include "reference/model/dense_strides.h"

namespace stridefuzz {
namespace {

// The full form makes those of these that the contract demands.
constexpr Check kAllChecks[] = {
    {Kind::Shape, Aspect::Count},         {Kind::Shape, Aspect::Layout},    {Kind::Shape, Aspect::DType},
    {Kind::OutOfBounds, Aspect::Bounds},  {Kind::Values, Aspect::Elements}, {Kind::Values, Aspect::Cells},
    {Kind::Aliasing, Aspect::Storage},    {Kind::Cosmetic, Aspect::Layout}, {Kind::Cosmetic, Aspect::Offset},
    {Kind::Strides, Aspect::StorageSize}, {Kind::Cosmetic, Aspect::Bits},   {Kind::Cosmetic, Aspect::Identity}};

}  // namespace

ScriptRun::ScriptRun(const Program& program, const ScriptRequest& request, std::string_view recipe,
                     std::string& imports)
    : request_(request),
      target_(request.host.target),
      contract_(contract_for(program, target_)),
      about_(request.about.value_or(About{})),
      recipe_(recipe),
      program_(is_whole() ? stage(program, target_, Budget{}).program : program),
      imports_(imports) {
  require_for_script(count_op_calls(program_) > 0);
  while (program_.calls.back().op->is_declaration()) program_.calls.pop_back();
  if (is_whole()) tasks_ = tasks_for(program_, target_, Budget{});
  if (is_whole()) program_ = tasks_.front().turns.front().program;
  if (request.kind && request.about) checks_.push_back({*request.kind, about_.aspect});
  for (const Check check : kAllChecks) {
    if (is_full() && is_demanded(check) && !is_own(check)) checks_.push_back(check);
  }
  if (has_setting(program_, setting::kRows)) line("{}\n", recipe_for_script("far_rows"));
  if (program_.threads > 1) line("torch.set_num_threads({})", program_.threads);
  // The worker has these checks on, and a refusal may come from them.
  if (std::ranges::any_of(program_.calls, [](const Call& call) { return call.op->name.starts_with("sparse_"); }))
    line("torch.sparse.check_sparse_tensor_invariants.enable()");
}

std::string ScriptRun::plain_copy(const ProgramSource& source, Ref operand, bool is_written) const {
  const std::string& name = source.names().at(operand);
  const Tensor* tensor = source.reference().find(operand);
  if (has_setting(program_, setting::kRows)) return name + ".clone(memory_format=torch.contiguous_format)";
  if (tensor != nullptr && tensor->strides == contiguous_layout(tensor->sizes).strides)
    return name + (is_written || tensor->storage_offset != 0 || tensor->conj || tensor->neg ? ".clone()" : "");
  return name + (tensor != nullptr && !is_contiguous(*tensor) ? ".contiguous()"
                                                              : ".clone(memory_format=torch.contiguous_format)");
}

// A case that does not say what it is about is checked in every aspect of its kind.
bool ScriptRun::is_demanded(Check check) const {
  if (check.kind <= Kind::Values && !contract_.has_memory()) return false;
  if (is_whole() && (check.aspect == Aspect::Bits || check.aspect == Aspect::Identity)) return false;
  const Kind kind = request_.kind.value_or(Kind::Crash);
  return contract_.demands(check.kind) ||
         (!request_.about && (kind == check.kind || (kind == Kind::Strides && check.kind == Kind::Cosmetic)));
}

ProgramSource::Needs ScriptRun::needs(bool on_target) const {
  const bool by_rule = !has_unruled_op(program_);
  return {.form = request_.form,
          .recipe = on_target                      ? recipe_
                    : request_.host.device.empty() ? ""
                                                   : "\nDEVICE = ",
          .exact_values = by_rule || is_full(),
          .any_values = by_rule && request_.kind > Kind::Values && !trains(program_, target_),
          .no_values = on_target && target_.name == "fake" && request_.form == ScriptForm::Aten && !request_.is_control,
          .storages = is_about(Aspect::Cells) || (is_whole() && is_about(Aspect::StorageSize)),
          .margins = is_beyond_storage() && !is_whole(),
          .fixed_storages = target_.name == "eager" || is_full(),
          .plain_inputs = request_.is_control && !by_rule && target_.name == "eager",
          .earlier_calls = !is_whole() || !on_target};
}

std::string ScriptRun::use(const std::optional<TargetSource>& source) {
  require_for_script(source.has_value());
  if (imports_.find(source->imports) == std::string::npos) imports_ += source->imports;
  text_ += source->before;
  return source->code;
}

std::string ScriptRun::prepared(const Task& task) {
  std::string function = use(wrapper_on(target_, task, request_.form));
  const std::string_view kind = setting_of(program_, setting::kInputs);
  // The short forms declare their inputs as views already.
  if (!target_.follows(program_, setting::kInputs) || (kind.starts_with("views") && !is_full())) return function;
  return use({{fmt::format("given_as(\"{}\", lambda f: {}, f, [{}])", kind, function, fmt::join(task.held, ", ")), "",
               recipe_for_script("inputs") + "\n"}});
}

// The reference refuses the last call, so the target must.
std::string ScriptRun::as_refused(const std::string& statements, const Outcome& outcome) const {
  const bool checks_class =
      request_.kind == Kind::ErrorClass || (is_full() && !is_whole() && contract_.demands(Kind::ErrorClass));
  const std::string handler =
      !checks_class ? "except Exception:\n    pass"
      : is_full()
          ? fmt::format("except Exception as error:\n    assert type(error) is {}, error", name_of(outcome.error))
          : fmt::format("except {}:\n    pass", name_of(outcome.error));
  return fmt::format("try:\n{}{}\nelse:\n    raise AssertionError(\"accepted; expected a refusal ({})\")\n",
                     indented(statements), handler, outcome.reason);
}

std::string ScriptRun::calling(ProgramSource& source, const std::string& statements) const {
  const Outcome& outcome = source.run_last_call();
  require_for_script(outcome.status != Status::Skipped || has_unruled_op(program_));
  return outcome.status == Status::Refused ? as_refused(statements, outcome) : statements;
}

void ScriptRun::run_stepwise(const std::string& before_the_call, const Assert& then) {
  ProgramSource source(program_, needs(true));
  const std::string block = request_.is_control ? "" : use(block_on(request_.host, request_.form));
  const bool is_decomposed = target_.name == "decomp" && !request_.is_control && !is_full();
  const std::string call =
      is_decomposed ? use(decomposition_of(op(), request_.form)) + source.last_arguments() : source.last_call();
  std::string statements = source.statements() + before_the_call + calling(source, "result = " + call + "\n");
  if (!is_full() && has_setting(program_, setting::kAgain))
    statements = "for _ in range(2):  # the second call is answered from a cache\n" + indented(statements);
  text_ += block.empty() ? statements : fmt::format("{}\n{}", block, indented(statements));
  then(source, program_, op().returns != Returns::Tensors);
}

bool ScriptRun::returns_bare() const {
  return returns_last_results(program_) ? !is_full() && op().returns == Returns::Tensor : program_.returns_bare();
}

// All turns run at once, as in the worker, and are then checked one by one.
void ScriptRun::run_by_transform(const Task& task, const std::string& before_the_call, const Assert& then) {
  std::deque<ProgramSource> sources;
  std::vector<std::string> declared;
  line("turns, declarations = [], []");
  for (const Turn& turn : task.turns) {
    const ProgramSource& source = sources.emplace_back(turn.program, needs(true));
    declared = source.input_names();
    for (const Named& storage : source.storages()) declared.push_back(storage.name);
    line("{}turns.append([{}])\ndeclarations.append([{}])", source.statements(), fmt::join(source.input_names(), ", "),
         fmt::join(declared, ", "));
  }
  text_ += before_the_call + calling(sources.front(), fmt::format("of_turns = over_turns(f, turns{})\n",
                                                                  python_settings(program_, target_.settings)));
  // Without a rule all examples are alike, so the last one stands for them.
  for (size_t i = has_unruled_op(program_) ? sources.size() - 1 : 0; i < sources.size(); ++i) {
    if (i > 0) sources[i].run_last_call();
    if (sources[i].reference().outcome(program_.calls.size() - 1).status == Status::Refused) return;
    line("[{0}], result = declarations[{1}], of_turns[{1}]", fmt::join(declared, ", "), i);
    then(sources[i], task.turns[i].program, false);
  }
}

// A short form makes the calls up to the turn that diverges, and checks that one.
void ScriptRun::run_task(const Task& task, size_t checked, const std::string& before_the_call, const Assert& then) {
  if (is_transform() && is_full()) return run_by_transform(task, before_the_call, then);
  std::string function = request_.is_control ? "f" : prepared(task);
  const size_t first = is_transform() ? checked : 0;
  if (checked > first) line("prepared = {}", std::exchange(function, "prepared"));
  if (target_.turns == Turns::Tangents && task.turns.size() == 2) {
    const ProgramSource other(task.turns[1 - checked].program, needs(true));
    line("{}other_turn = [{}]", other.statements(), fmt::join(other.input_names(), ", "));
  }
  for (size_t turn = first; turn <= checked; ++turn) {
    ProgramSource source(task.turns[turn].program, needs(true));
    const std::vector<std::string> inputs = source.input_names();
    const std::string call =
        request_.is_control || is_full()
            ? fmt::format("result = {}({})\n", function, fmt::join(inputs, ", "))
            : calling_on(request_.host, request_.form, task, turn, function, inputs, returns_bare());
    text_ += source.statements() + before_the_call + calling(source, call);
    if (is_full() || turn == checked) then(source, task.turns[turn].program, returns_bare());
  }
}

void ScriptRun::run_on_target(const std::string& before_the_call, const Assert& then) {
  if (!is_whole()) return run_stepwise(before_the_call, then);
  auto turn = static_cast<size_t>(about_.subject.turn);
  for (const Task& task : tasks_) {
    // As in the worker, each task has a function of its own.
    if (is_full() || turn < task.turns.size()) {
      if (is_full() || !has_unruled_op(program_)) define_function();
      const size_t start = text_.size();
      run_task(task, is_full() ? task.turns.size() - 1 : turn, before_the_call, then);
      if (!is_full()) return;
      // A size that is marked as dynamic may have to be fixed, which is no bug.
      if (task.marked)
        text_ =
            fmt::format("{}try:\n{}except torch.fx.experimental.symbolic_shapes.ConstraintViolationError:\n    pass\n",
                        text_.substr(0, start), indented(text_.substr(start)));
    }
    turn -= task.turns.size();
  }
  require_for_script(is_full());
}

void ScriptRun::define_function(bool on_target) { line("{}", ProgramSource(program_, needs(on_target)).function()); }

std::map<Ref, const Param*> ScriptRun::operands() const {
  std::map<Ref, const Param*> found;
  const Call& call = program_.calls.back();
  for (size_t p = 0; p < call.args.size(); ++p) {
    for_each_ref(call.args[p], [&](Ref ref) {
      if (const Param*& known = found[ref]; known == nullptr || op().params[p].written) known = &op().params[p];
    });
  }
  return found;
}

std::string ScriptRun::seeding() const {
  const bool draws = std::ranges::any_of(program_.calls, [](const Call& call) {
    return !call.op->has_rule() && schema_of(*call.op).has_tag("nondeterministic_seeded");
  });
  return draws || is_full() ? "torch.manual_seed(1)\n" : "";
}

}  // namespace stridefuzz
