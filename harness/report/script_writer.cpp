#include "harness/report/script_writer.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <deque>
#include <regex>

#include "harness/cases/op_table.h"
#include "harness/cases/usage.h"
#include "harness/oracle/scatter_add.h"
#include "harness/report/input_source.h"
#include "harness/target/staging.h"
#include "harness/target/turns.h"
#include "reference/model/dense_strides.h"

namespace stridefuzz {
namespace {

// The full form makes those of these that the contract demands.
constexpr Check kAllChecks[] = {
    {Kind::Shape, Aspect::Count},         {Kind::Shape, Aspect::Layout},    {Kind::Shape, Aspect::DType},
    {Kind::OutOfBounds, Aspect::Bounds},  {Kind::Values, Aspect::Elements}, {Kind::Values, Aspect::Cells},
    {Kind::Aliasing, Aspect::Storage},    {Kind::Cosmetic, Aspect::Layout}, {Kind::Cosmetic, Aspect::Offset},
    {Kind::Strides, Aspect::StorageSize}, {Kind::Cosmetic, Aspect::Bits},   {Kind::Cosmetic, Aspect::Identity}};

// The incoming gradient `g` in each layout. A loss in the graph hands back an expanded one.
constexpr std::pair<std::string_view, std::string_view> kIncomingLayouts[] = {
    {"contiguous", ""},
    {"transposed", "g = g.permute([*range(g.dim())][::-1]).contiguous().permute([*range(g.dim())][::-1])\n"},
    {"gapped", "g = torch.stack([0 * g, g], -1)[..., 1]\n"},
    {"expanded", "g = g.flatten()[-1:].sum().expand(g.shape)\n"},
    {"loss", "g = g.flatten()[-1:].sum().expand(g.shape)\n"}};

void require(bool holds) {
  if (!holds) throw NoSuchScript{};
}

// "x.contiguous()", or as little more as gives a fresh contiguous copy.
std::string plain_copy(const std::string& name, const Tensor* tensor, bool is_written) {
  if (tensor != nullptr && tensor->strides == contiguous_layout(tensor->sizes).strides)
    return name + (is_written || tensor->storage_offset != 0 || tensor->conj || tensor->neg ? ".clone()" : "");
  return name + (tensor != nullptr && !is_contiguous(*tensor) ? ".contiguous()"
                                                              : ".clone(memory_format=torch.contiguous_format)");
}

class ScriptWriter {
 public:
  ScriptWriter(const Program& program, const Request& request, std::string_view recipe, std::string& imports)
      : request_(request),
        target_(request.host.target),
        contract_(contract_for(program, target_)),
        about_(request.about.value_or(About{})),
        recipe_(recipe),
        imports_(imports),
        program_(target_.style == Style::Whole ? stage(program, target_, Budget{}).program : program) {
    require(count_op_calls(program_) > 0);
    while (program_.calls.back().op->is_declaration()) program_.calls.pop_back();
    if (is_whole()) tasks_ = tasks_for(program_, target_, Budget{});
    if (is_whole()) program_ = tasks_.front().turns.front().program;
    if (request.kind && request.about) checks_.push_back({*request.kind, about_.aspect});
    for (const Check check : kAllChecks) {
      if (is_full() && is_demanded(check)) checks_.push_back(check);
    }
  }

  std::string text() && {
    if (program_.threads > 1) line("torch.set_num_threads({})", program_.threads);
    if (trains(program_, target_)) {
      train();
    } else if (target_.style == Style::Gradients) {
      has_unruled_op(program_) ? differentiate_with_twin() : differentiate_with_rule();
    } else {
      has_unruled_op(program_) ? compare_with_another_run() : compare_with_rule();
    }
    return text_;
  }

 private:
  // Makes the assertions about a run that has just left its results in `result`.
  using Assert = std::function<void(ProgramSource&, const Program&, bool is_bare)>;

  template <typename... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    text_ += fmt::format(format, std::forward<Args>(args)...) + "\n";
  }

  bool is_full() const { return request_.form == ScriptForm::Full; }
  bool is_whole() const { return target_.style == Style::Whole; }
  bool is_transform() const { return target_.turns >= Turns::Examples; }
  const Op& op() const { return *program_.calls.back().op; }
  bool is_about(Aspect aspect) const { return std::ranges::count(checks_, aspect, &Check::aspect) > 0; }
  bool is_beyond_storage() const { return about_.aspect == Aspect::Cells && request_.kind == Kind::OutOfBounds; }

  // A case that does not say what it is about is checked in every aspect of its kind.
  bool is_demanded(Check check) const {
    if (check.kind <= Kind::Values && !contract_.has_memory()) return false;
    if (is_whole() && (check.aspect == Aspect::Bits || check.aspect == Aspect::Identity)) return false;
    const Kind kind = request_.kind.value_or(Kind::Crash);
    return contract_.demands(check.kind) ||
           (!request_.about && (kind == check.kind || (kind == Kind::Strides && check.kind == Kind::Cosmetic)));
  }

  ProgramSource::Needs needs(bool on_target) const {
    const bool by_rule = !has_unruled_op(program_);
    return {.form = request_.form,
            .recipe = on_target ? recipe_ : "",
            .exact_values = by_rule || is_full(),
            .any_values = by_rule && request_.kind > Kind::Values && !trains(program_, target_),
            .storages = is_about(Aspect::Cells),
            .margins = is_beyond_storage() && !is_whole(),
            .plain_inputs = request_.is_control && !by_rule && target_.name == "eager",
            .earlier_calls = !is_whole() || !on_target};
  }

  std::string use(const std::optional<TargetSource>& source) {
    require(source.has_value());
    if (imports_.find(source->imports) == std::string::npos) imports_ += source->imports;
    text_ += source->before;
    return source->code;
  }

  // The reference refuses the last call, so the target must.
  std::string as_refused(const std::string& statements, const Outcome& outcome) const {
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

  std::string calling(ProgramSource& source, const std::string& statements) const {
    const Outcome& outcome = source.run_last_call();
    require(outcome.status != Status::Skipped || has_unruled_op(program_));
    return outcome.status == Status::Refused ? as_refused(statements, outcome) : statements;
  }

  void run_stepwise(const std::string& before_the_call, const Assert& then) {
    ProgramSource source(program_, needs(true));
    const std::string block = request_.is_control ? "" : use(block_on(request_.host, request_.form));
    const bool is_decomposed = target_.name == "decomp" && !request_.is_control && !is_full();
    const std::string call =
        is_decomposed ? use(decomposition_of(op(), request_.form)) + source.last_arguments() : source.last_call();
    const std::string statements = source.statements() + before_the_call + calling(source, "result = " + call + "\n");
    text_ += block.empty() ? statements : fmt::format("{}\n{}", block, indented(statements));
    then(source, program_, op().returns != Returns::Tensors);
  }

  bool returns_bare() const {
    return op().has_rule() ? program_.returns_bare() : !is_full() && op().returns == Returns::Tensor;
  }

  // All turns run at once, as in the worker, and are then checked one by one.
  void run_by_transform(const Task& task, const std::string& before_the_call, const Assert& then) {
    std::deque<ProgramSource> sources;
    std::vector<std::string> declared;
    line("turns, declarations = [], []");
    for (const Turn& turn : task.turns) {
      const ProgramSource& source = sources.emplace_back(turn.program, needs(true));
      declared = source.input_names();
      for (const Named& storage : source.storages()) declared.push_back(storage.name);
      line("{}turns.append([{}])\ndeclarations.append([{}])", source.statements(),
           fmt::join(source.input_names(), ", "), fmt::join(declared, ", "));
    }
    text_ += before_the_call + calling(sources.front(), fmt::format("of_turns = over_turns(f, turns{})\n",
                                                                    python_settings(program_, target_.settings)));
    // Without a rule all examples are alike, so the last one stands for them.
    for (size_t i = op().has_rule() ? 0 : sources.size() - 1; i < sources.size(); ++i) {
      if (i > 0) sources[i].run_last_call();
      if (sources[i].reference().outcome(program_.calls.size() - 1).status == Status::Refused) return;
      line("[{0}], result = declarations[{1}], of_turns[{1}]", fmt::join(declared, ", "), i);
      then(sources[i], task.turns[i].program, false);
    }
  }

  // A short form makes the calls up to the turn that diverges, and checks that one.
  void run_task(const Task& task, size_t checked, const std::string& before_the_call, const Assert& then) {
    if (is_transform() && is_full()) return run_by_transform(task, before_the_call, then);
    std::string function = request_.is_control ? "f" : use(wrapper_on(target_, task, request_.form));
    const size_t first = is_transform() ? checked : 0;
    if (checked > first) line("prepared = {}", std::exchange(function, "prepared"));
    if (target_.turns == Turns::Tangents && task.turns.size() == 2) {
      const ProgramSource other(task.turns[1 - checked].program, needs(true));
      line("{}other_turn = [{}]", other.statements(), fmt::join(other.input_names(), ", "));
    }
    for (size_t turn = first; turn <= checked; ++turn) {
      ProgramSource source(task.turns[turn].program, needs(true));
      const std::vector<std::string> inputs = source.input_names();
      const std::string call = request_.is_control || is_full()
                                   ? fmt::format("result = {}({})\n", function, fmt::join(inputs, ", "))
                                   : calling_on(target_, task, turn, function, inputs, returns_bare());
      text_ += source.statements() + before_the_call + calling(source, call);
      if (is_full() || turn == checked) then(source, task.turns[turn].program, returns_bare());
    }
  }

  void run_on_target(const std::string& before_the_call, const Assert& then) {
    if (!is_whole()) return run_stepwise(before_the_call, then);
    auto turn = static_cast<size_t>(about_.subject.turn);
    for (const Task& task : tasks_) {
      // As in the worker, each task has a function of its own.
      if (is_full() || turn < task.turns.size()) {
        if (is_full() || !has_unruled_op(program_)) define_function();
        run_task(task, is_full() ? task.turns.size() - 1 : turn, before_the_call, then);
        if (!is_full()) return;
      }
      turn -= task.turns.size();
    }
    require(is_full());
  }

  void define_function() { line("{}", ProgramSource(program_, needs(true)).function()); }

  void assert_as_rule(const ProgramSource& source, const Program& program, bool is_bare) {
    const Interpreter& reference = source.reference();
    const auto last = static_cast<int32_t>(program.calls.size() - 1);
    const Outcome& outcome = reference.outcome(last);
    const bool is_refused = outcome.status == Status::Refused;
    std::vector<Named> results;
    const auto add_result = [&](Ref ref) {
      results.push_back({is_bare ? "result" : fmt::format("result[{}]", results.size()), *reference.find(ref)});
    };
    for (int32_t i = 0; !is_whole() && i < outcome.result_count; ++i) add_result({last, i});
    for (const Ref ref : is_whole() && !is_refused ? program.returned : Refs{}) add_result(ref);
    std::vector<Named> all = source.inputs();
    all.insert(all.end(), results.begin(), results.end());
    std::vector<Named> holders = is_about(Aspect::Cells) || is_full() ? source.storages() : std::vector<Named>{};
    if (!contract_.has_memory() || about_.aspect == Aspect::Identity) holders.clear();
    holders.insert(holders.end(), all.begin(), all.end());
    const bool is_of_inputs = !about_.subject.operand.empty() || results.empty();
    const size_t before = text_.size();
    for (const Check check : checks_) {
      std::vector<Named> subjects = is_full() ? all : is_of_inputs ? source.inputs() : results;
      if (check.aspect == Aspect::Cells) subjects = is_full() ? cells_and_bytes(source) : source.written_storages();
      // A refused call may have resized what it was to write, and a layout that overflows may be any of the same cells.
      const bool is_of_memory = check.aspect == Aspect::Bounds || check.aspect == Aspect::Cells;
      const bool is_own = &check == checks_.data() || (request_.about && check.aspect == about_.aspect);
      if ((is_refused && !is_of_memory && !is_own) || (outcome.overflowed && check.kind >= Kind::Strides)) continue;
      if (is_refused && check.aspect <= Aspect::Refusal) continue;
      // Outside eager, nothing can show which storage an empty tensor is in.
      if (check.aspect == Aspect::Storage && !contract_.is_exact() && !is_own)
        std::erase_if(subjects, [](const Named& each) { return each.tensor.is_empty(); });
      if (check.aspect == Aspect::Count) {
        assert_count(outcome, results.size(), is_bare);
      } else if (check.aspect == Aspect::Hash) {
        assert_hashes(holders);
      } else {
        text_ +=
            assert_as_reference(check, subjects, check.aspect == Aspect::Identity ? all : holders, reference.memory());
      }
    }
    if (needs(true).margins) text_ += source.assert_margins();
    require(is_full() || is_refused || text_.size() > before || about_.aspect <= Aspect::Refusal);
  }

  // Python's == does not tell -0.0 from 0.0, and bits that came from another dtype may be known without their number.
  std::vector<Named> cells_and_bytes(const ProgramSource& source) const {
    std::vector<Named> cells = source.storages();
    for (const auto& [name, storage] : about_.aspect == Aspect::Cells ? source.storages() : std::vector<Named>{}) {
      const int64_t nbytes = storage.sizes[0] * itemsize(storage.dtype);
      if (nbytes > 0)
        cells.push_back({name + ".view(torch.uint8)", {contiguous_layout({nbytes}), storage.storage, DType::UInt8}});
    }
    return cells;
  }

  void assert_count(const Outcome& outcome, size_t results, bool is_bare) {
    if (op().returns == Returns::MemoryFormat) {
      line("assert result == torch.{}, result", name_of(static_cast<MemoryFormat>(outcome.answer)));
    } else if (op().answers()) {
      line("assert result == {}, result", outcome.answer);
    } else if (!is_bare && outcome.status == Status::Done && (results > 0 || !is_whole())) {
      line("assert len(result) == {}, len(result)", results);
    }
  }

  void assert_hashes(std::span<const Named> tensors) {
    std::vector<std::string> names;
    for (const Named& each : tensors) names.push_back(each.name);
    line("hashed = {{pair for tensor in [{}] for pair in hashes(tensor)}}", fmt::join(names, ", "));
    line("assert len({{held for held, _ in hashed}}) == len({{digest for _, digest in hashed}}) == len(hashed)");
  }

  void compare_with_rule() {
    require(request_.form != ScriptForm::Functional &&
            (is_full() || is_whole() || !has_setting(program_, setting::kAgain)));
    if (recipe_.find("\ndef hashes(") != std::string_view::npos && !is_about(Aspect::Hash))
      checks_.push_back({Kind::Values, Aspect::Hash});
    run_on_target("", [this](ProgramSource& source, const Program& program, bool is_bare) {
      assert_as_rule(source, program, is_bare);
    });
  }

  // Each once, and as written if the call writes it anywhere.
  std::map<Ref, const Param*> operands() const {
    std::map<Ref, const Param*> found;
    const Call& call = program_.calls.back();
    for (size_t p = 0; p < call.args.size(); ++p) {
      for_each_ref(call.args[p], [&](Ref ref) {
        if (const Param*& known = found[ref]; known == nullptr || op().params[p].written) known = &op().params[p];
      });
    }
    return found;
  }

  // A function shows only its inputs.
  bool is_seen(Ref operand) const { return !is_whole() || program_.calls[operand.call].op == &input_op(); }

  bool is_checked(const Param& param) const {
    return is_full() || about_.subject.operand == param.name ||
           (about_.subject.operand.empty() && op().returns == Returns::Nothing && param.written);
  }

  std::string seeding() const {
    const bool draws = !op().has_rule() && schema_of(op()).has_tag("nondeterministic_seeded");
    return draws || is_full() ? "torch.manual_seed(1)\n" : "";
  }

  // Leaves the results in `right`, and each written operand that is checked in `right_NAME`.
  void run_for_right(const ProgramSource& source) {
    const bool is_twin = target_.name == "eager";
    Names replaced;
    std::string kept;
    for (const auto& [ref, param] : operands()) {
      const std::string& name = source.names().at(ref);
      if (is_twin) replaced[ref] = plain_copy(name, source.reference().find(ref), param->written);
      if (!param->written || !is_checked(*param) || !is_seen(ref)) continue;
      if (is_twin) line("right_{} = {}", name, std::exchange(replaced[ref], "right_" + name));
      if (!is_twin) kept += fmt::format("right_{0} = {0}\n", name);
    }
    const std::string call = is_whole() && !is_full() ? fmt::format("f({})", fmt::join(source.input_names(), ", "))
                                                      : source.last_call(replaced);
    text_ += fmt::format("{}right = {}\n{}", seeding(), call, kept);
  }

  // Those of operands that are checked, with the written operands that lie in each.
  std::vector<std::pair<std::string, std::vector<Named>>> storages_of_operands(const ProgramSource& source) const {
    std::vector<std::pair<std::string, std::vector<Named>>> found;
    for (const Named& storage :
         is_about(Aspect::Cells) && !is_beyond_storage() ? source.storages() : std::vector<Named>{}) {
      std::vector<Named> written;
      bool is_wanted = false;
      bool can_tell = true;
      for (const auto& [ref, param] : operands()) {
        const Tensor* tensor = source.reference().find(ref);
        if (tensor == nullptr || tensor->storage != storage.tensor.storage) continue;
        is_wanted = is_wanted || is_checked(*param);
        can_tell = can_tell && (!param->written || (is_seen(ref) && tensor->dtype == storage.tensor.dtype));
        if (param->written) written.push_back({source.names().at(ref), *tensor});
      }
      const auto writes = [](const Call& call) { return call.op->written_param().has_value(); };
      if (is_wanted && can_tell &&
          !(is_whole() && std::ranges::count_if(program_.calls, writes) > (op().written_param() ? 1 : 0)))
        found.emplace_back(storage.name, std::move(written));
    }
    return found;
  }

  void assert_other_cells_stay(const ProgramSource& source) {
    for (const auto& [storage, written] : storages_of_operands(source)) {
      std::vector<std::string> unresized;
      std::string statements;
      for (const auto& [name, tensor] : written) {
        unresized.push_back(fmt::format("{}.shape == {}", name, python_tuple(tensor.sizes)));
        statements += fmt::format("old_{}.as_strided({}, {}, {}).copy_({})\n", storage, python_tuple(tensor.sizes),
                                  python_tuple(tensor.strides), tensor.storage_offset, name);
      }
      statements += fmt::format("torch.testing.assert_close({0}, old_{0}, rtol=0, atol=0, equal_nan=True)\n", storage);
      text_ += is_full() && !written.empty()
                   ? fmt::format("if {}:\n{}", fmt::join(unresized, " and "), indented(statements))
                   : statements;
    }
  }

  void assert_like_right(Check check, const ProgramSource& source, bool is_bare) {
    const Subject& subject = about_.subject;
    const bool is_listed = is_full() || !is_bare;
    const std::string index = is_listed && subject.result >= 0 ? fmt::format("[{}]", subject.result) : "";
    const std::string options = fmt::format("{}{}", request_.form >= ScriptForm::Aten ? ", equal_nan=True" : "",
                                            target_.name.starts_with("device:") ? ", check_device=False" : "");
    // Only the sizes of a result are known where there are no values.
    if (!contract_.has_memory() && check.aspect <= Aspect::Refusal) check = {Kind::Shape, Aspect::Layout};
    std::vector<std::string> read_only;
    for (const auto& [ref, param] : operands()) {
      const std::string& name = source.names().at(ref);
      const Tensor* given = source.reference().find(ref);
      if (!is_seen(ref)) continue;
      if (!param->written) read_only.push_back(name);
      if (!is_checked(*param) || check.aspect == Aspect::Storage || check.aspect == Aspect::Count) continue;
      // The twin says nothing of layouts, but an operand keeps its own.
      const bool keeps_layout = check.aspect == Aspect::Layout && check.kind != Kind::Shape &&
                                (!param->written || (target_.name == "eager" && check.kind == request_.kind));
      if (keeps_layout && given != nullptr && check.kind == request_.kind) {
        const std::array<Named, 1> operand{{{name, *given}}};
        for (const Kind kind : {Kind::Shape, Kind::Strides})
          text_ += assert_as_reference({kind, Aspect::Layout}, operand, {}, source.reference().memory());
      } else if (param->written) {
        text_ += check.aspect == Aspect::Bounds ? assert_inside_storage(name)
                                                : assert_alike(check, name, "right_" + name, options);
      }
    }
    if (op().returns == Returns::Nothing || (!is_full() && !subject.operand.empty())) return;
    const bool is_of_all = check.aspect == Aspect::Count ||
                           (check.kind <= Kind::Values && check.aspect != Aspect::Bounds) ||
                           check.kind == Kind::Refuses;
    if (check.aspect == Aspect::Storage) {
      for (int32_t i = 0; i < subject.result; ++i) read_only.push_back(fmt::format("result[{}]", i));
      text_ += assert_apart("result" + index, read_only);
    } else if (is_of_all && !is_full() && index.empty() && contract_.has_memory()) {
      text_ += assert_alike(check, "result", "right", options);
    } else if (check.aspect == Aspect::Count) {
      text_ += assert_alike(check, "result", "right", options);
    } else {
      const bool is_one =
          !is_listed || (!index.empty() && check.kind == request_.kind && check.aspect == about_.aspect);
      const std::string seen = is_one ? "result" + index : "a";
      const std::string assertion = check.aspect == Aspect::Bounds
                                        ? assert_inside_storage(seen)
                                        : assert_alike(check, seen, is_one ? "right" + index : "b", options);
      // Eager gives an empty tensor of bytes for a result that it leaves out.
      text_ += is_one ? assertion
                      : "for a, b in zip(result, right):\n    if b is None or (b.shape, b.dtype) == ((0,), "
                        "torch.uint8):\n        continue\n" +
                            indented(assertion);
    }
  }

  // The plain twin says what is right on eager, and eager does on any other target.
  void compare_with_another_run() {
    require(is_full() || !has_setting(program_, setting::kAgain));
    // Of what only a rule knows, a run says nothing. Results may share a storage unless the finding is about that.
    std::erase_if(checks_, [&](const Check& check) {
      const bool is_own = request_.about && check.kind == request_.kind && check.aspect == about_.aspect;
      return !is_own && (check.kind >= Kind::Aliasing && !(check.aspect == Aspect::Layout && target_.name != "eager" &&
                                                           request_.kind >= Kind::Strides));
    });
    ProgramSource::Needs in_eager = needs(false);
    in_eager.earlier_calls = !is_whole() || is_full();
    const ProgramSource source(program_, in_eager);
    const bool has_right = is_full() || !(is_about(Aspect::Cells) || is_about(Aspect::Storage));
    require(!request_.is_control || has_right || target_.name != "eager");
    if (is_whole() && !is_full()) define_function();
    const size_t start = text_.size();
    if (has_right) text_ += source.statements();
    if (has_right) run_for_right(source);
    const size_t middle = text_.size();
    std::string before_the_call = seeding();
    for (const auto& [storage, written] : storages_of_operands(source))
      before_the_call += fmt::format("old_{0} = {0}.clone()\n", storage);
    run_on_target(before_the_call, [&](ProgramSource& seen, const Program& /*program*/, bool is_bare) {
      if (is_full()) line("result, right = tensors_in(result), tensors_in(right)");
      for (const Check check : checks_) {
        if (check.aspect != Aspect::Cells) assert_like_right(check, seen, is_bare);
      }
      assert_other_cells_stay(source);
      if (in_eager.margins) text_ += seen.assert_margins();
    });
    // The same inputs serve twice if the first run leaves them alone.
    const std::string& inputs = source.statements();
    const auto writes = [](const Call& call) { return call.op->written_param().has_value(); };
    if (middle > start && !is_full() && text_.compare(middle, inputs.size(), inputs) == 0 &&
        (target_.name == "eager" || std::ranges::none_of(program_.calls, writes)))
      text_.erase(middle, inputs.size());
  }

  void assert_gradients(const std::string& leaves, const std::string& right, std::string_view layout) {
    line("g = (1 + torch.arange(result.numel()) * 7 % 11).to(result.dtype).view(result.shape)");
    for (const auto& [name, statement] : kIncomingLayouts) {
      if (name == layout) text_ += statement;
    }
    line("right = torch.autograd.grad({}, {}, g.contiguous(), allow_unused=True)", right, leaves);
    line("torch.testing.assert_close(torch.autograd.grad(result, {}, g{}, allow_unused=True), right{})", leaves,
         request_.is_control ? ".contiguous()" : "", request_.form >= ScriptForm::Aten ? ", equal_nan=True" : "");
  }

  // Not every operand can have a gradient, so the later forms ask only for the one that diverges, or the first.
  void require_gradients(const ProgramSource& source, bool of_all) {
    std::vector<std::string> leaves;
    for (const auto& [name, tensor] : source.inputs()) {
      if (category(tensor.dtype) >= Category::Floating) leaves.push_back(name);
    }
    require(!leaves.empty());
    for (const auto& [ref, param] : of_all ? std::map<Ref, const Param*>{} : operands()) {
      const std::string& name = source.names().at(ref);
      if (param->name == about_.subject.operand && std::ranges::count(leaves, name) > 0) leaves.front() = name;
    }
    leaves.resize(of_all ? leaves.size() : 1);
    line("leaves = [{}.requires_grad_()]", fmt::join(leaves, ".requires_grad_(), "));
  }

  void differentiate_with_twin() {
    ProgramSource::Needs in_eager = needs(false);
    in_eager.plain_inputs = request_.is_control;
    const ProgramSource source(program_, in_eager);
    text_ += source.statements();
    require_gradients(source, request_.form < ScriptForm::Aten);
    Names plain;
    for (const auto& [ref, param] : operands())
      plain[ref] = plain_copy(source.names().at(ref), source.reference().find(ref), false);
    const char* first = op().returns == Returns::Tensor ? "" : "[0]";
    for (const auto& [layout, statement] : std::span(kIncomingLayouts).first(4)) {
      if (!is_full() && layout != (about_.subject.incoming.empty() ? "contiguous" : about_.subject.incoming)) continue;
      line("{}result = {}{}", seeding(), source.last_call(), first);
      text_ += seeding();
      assert_gradients("leaves", source.last_call(plain) + first, layout);
    }
  }

  void differentiate_with_rule() {
    require(is_full());
    ProgramSource::Needs declarations = needs(false);
    declarations.earlier_calls = false;
    ProgramSource source(program_, declarations);
    text_ += source.statements();
    require_gradients(source, /*of_all=*/true);
    line("{}result = {}", source.earlier_calls(), source.last_call());
    source.run_last_call();
    for (const GradientProbe& probe : gradient_probes(program_)) {
      const std::string result =
          op().returns == Returns::Tensors ? fmt::format("result[{}]", probe.result.result) : "result";
      const auto as_reals = [&](Ref ref, const std::string& text) {
        return is_complex(source.reference().find(ref)->dtype) ? "torch.view_as_real(" + text + ".resolve_conj())"
                                                               : text;
      };
      line("g = torch.empty({0}.shape, dtype={0}.dtype)", result);
      line("{}.view(-1).copy_(torch.tensor([{}]))", as_reals(probe.result, "g"), fmt::join(probe.upstream, ", "));
      for (const auto& [layout, statement] : std::span(kIncomingLayouts).first(2)) {
        line("{}(gradient,) = torch.autograd.grad({}, {}, g, retain_graph=True)", statement, result,
             source.names().at(probe.leaf));
        line("assert {}.flatten().tolist() == [{}], gradient", as_reals(probe.leaf, "gradient"),
             fmt::join(probe.expected, ", "));
      }
    }
  }

  void train() {
    const Task& task = tasks_.front();
    const ProgramSource source(program_, needs(true));
    const std::string inputs = fmt::format("{}", fmt::join(source.input_names(), ", "));
    const std::string_view incoming = setting_of(program_, setting::kBackward);
    define_function();
    const std::string function = request_.is_control ? "f" : use(wrapper_on(target_, task, request_.form));
    if (is_full()) {
      if (incoming == "loss") line("f = with_loss(f)");
      for (const auto& [name, called] : {std::pair<const char*, std::string>{"right", "f"}, {"result", function}})
        line("{}{}{} = gradients({}, [{}], [{}], \"{}\")", source.statements(), seeding(), name, called, inputs,
             fmt::join(task.leaves, ", "), incoming);
      return line("torch.testing.assert_close(result, right, equal_nan=True)");
    }
    const char* first = returns_bare() ? "" : "[0]";
    text_ += source.statements();
    require_gradients(source, /*of_all=*/true);
    line("result = {}({}){}", function, inputs, first);
    assert_gradients("leaves", fmt::format("f({}){}", inputs, first), incoming);
  }

  const Request& request_;
  const Target& target_;
  Contract contract_;
  About about_;
  std::string_view recipe_;
  std::string& imports_;
  Program program_;
  std::vector<Task> tasks_;
  std::vector<Check> checks_;
  std::string text_;
};

}  // namespace

std::string write_script(std::span<const Program> programs, const Request& request) {
  const bool is_full = request.form == ScriptForm::Full;
  const bool is_training =
      std::ranges::any_of(programs, [&](const Program& each) { return trains(each, request.host.target); });
  const std::string recipe = is_full ? recipe_for_script(request.host, is_training) : "";
  std::string imports;
  std::string text;
  for (const Program& program : programs) text += ScriptWriter(program, request, recipe, imports).text();
  text = std::regex_replace(text, std::regex(R"((^|[^\w."])aten\.)"), "$1torch.ops.aten.");
  if (!is_full) return imports + text;
  const std::string helper = text.find("tensors_in(") == std::string::npos ? "" : recipe_for_script("results") + "\n\n";
  return fmt::format(
      "import faulthandler\nfaulthandler.dump_traceback_later({}, exit=True)  # a hang fails too\n\n{}{}{}{}",
      recipe.empty() ? 20 : 600, recipe, recipe.empty() ? "" : "\n\n", helper, text);
}

}  // namespace stridefuzz
