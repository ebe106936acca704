#include "harness/report/script_writer.h"

#include <fmt/ranges.h>

#include <regex>

#include "harness/oracle/turns.h"
#include "harness/program/usage.h"
#include "harness/report/gradient_script.h"
#include "harness/report/input_source.h"
#include "reference/model/dense_strides.h"

namespace stridefuzz {
namespace {

class ResultScript : ScriptRun {
 public:
  using ScriptRun::ScriptRun;

  std::string text() && {
    if (!has_unruled_op(program_)) {
      compare_with_rule();
    } else {
      keep_checks_of_a_run();
      is_whole() ? compare_function_with_eager() : compare_with_another_run();
    }
    return text_;
  }

 private:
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
      if (check.aspect == Aspect::StorageSize && is_whole()) subjects = source.storages();
      // A refused call may have resized what it was to write, and a layout that overflows may be any of the same cells.
      const bool is_of_memory = check.aspect == Aspect::Bounds || check.aspect == Aspect::Cells;
      if ((is_refused && !is_of_memory && !is_own(check)) || (outcome.overflowed && check.kind >= Kind::Strides))
        continue;
      if (is_refused && check.aspect <= Aspect::Refusal) continue;
      // Outside eager, nothing can show which storage an empty tensor is in.
      if (check.aspect == Aspect::Storage && !contract_.is_exact() && !is_own(check))
        std::erase_if(subjects, [](const Named& each) { return each.tensor.is_empty(); });
      if (check.aspect == Aspect::Count) {
        assert_count(outcome, results.size(), is_bare);
      } else if (check.aspect == Aspect::Hash) {
        assert_hashes(holders);
      } else {
        const std::string assertion =
            assert_as_reference(check, subjects, check.aspect == Aspect::Identity ? all : holders, reference.memory());
        if (text_.find(assertion, before) == std::string::npos) text_ += assertion;
      }
    }
    if (needs(true).margins) text_ += source.assert_margins();
    require_for_script(is_full() || is_refused || text_.size() > before || about_.aspect <= Aspect::Refusal);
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
    require_for_script(request_.form != ScriptForm::Functional);
    if (recipe_.find("\ndef hashes(") != std::string_view::npos && !is_about(Aspect::Hash))
      checks_.push_back({Kind::Values, Aspect::Hash});
    run_on_target("", [this](ProgramSource& source, const Program& program, bool is_bare) {
      assert_as_rule(source, program, is_bare);
    });
  }

  bool is_checked(const Param& param) const {
    return is_full() || about_.subject.operand == param.name ||
           (about_.subject.operand.empty() && op().returns == Returns::Nothing && param.written);
  }

  // Leaves the results in `right`, and each written operand that is checked in `right_NAME`.
  void run_for_right(const ProgramSource& source) {
    const bool is_twin = target_.name == "eager";
    Names replaced;
    std::string kept;
    for (const auto& [ref, param] : operands()) {
      const std::string& name = source.names().at(ref);
      if (is_twin) replaced[ref] = plain_copy(source, ref, param->written);
      if (!param->written || !is_checked(*param)) continue;
      if (is_twin) line("right_{} = {}", name, std::exchange(replaced[ref], "right_" + name));
      if (!is_twin) kept += fmt::format("right_{0} = {0}\n", name);
    }
    text_ += fmt::format("{}right = {}\n{}", seeding(), source.last_call(replaced), kept);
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
        can_tell = can_tell && (!param->written || tensor->dtype == storage.tensor.dtype);
        if (param->written) written.push_back({source.names().at(ref), *tensor});
      }
      if (is_wanted && can_tell) found.emplace_back(storage.name, std::move(written));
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

  void assert_operands_like_right(Check check, const ProgramSource& source) {
    for (const auto& [ref, param] : operands()) {
      if (!is_checked(*param)) continue;
      const std::string& name = source.names().at(ref);
      const Tensor* given = source.reference().find(ref);
      // The twin says nothing of layouts, but an operand keeps its own.
      const bool keeps_layout = check.aspect == Aspect::Layout && check.kind == request_.kind &&
                                check.kind != Kind::Shape && (!param->written || target_.name == "eager");
      if (keeps_layout && given != nullptr) {
        const std::array<Named, 1> operand{{{name, *given}}};
        for (const Kind kind : {Kind::Shape, Kind::Strides})
          text_ += assert_as_reference({kind, Aspect::Layout}, operand, {}, source.reference().memory());
      } else if (param->written) {
        text_ += assert_alike(check, name, "right_" + name, request_.form);
      }
    }
  }

  void assert_results_like_right(Check check, bool is_listed) {
    // Eager gives an empty tensor of bytes for a result that it leaves out.
    constexpr std::string_view kEachResult = R"(for a, b in zip(result, right):
    if not torch.is_tensor(b) or (b.shape, b.dtype) == ((0,), torch.uint8):
        continue
)";
    const int32_t result = is_listed && is_own(check) ? about_.subject.result : -1;
    const bool takes_lists = check.aspect == Aspect::Count || (!is_full() && check.aspect <= Aspect::Refusal) ||
                             (!is_full() && check.aspect == Aspect::Elements);
    if (result >= 0) {
      text_ += assert_alike(check, fmt::format("result[{}]", result), fmt::format("right[{}]", result), request_.form);
    } else if (!is_listed || takes_lists) {
      text_ += assert_alike(check, "result", "right", request_.form);
    } else {
      text_ += std::string(kEachResult) + indented(assert_alike(check, "a", "b", request_.form));
    }
  }

  void assert_result_apart(const ProgramSource& source, bool is_listed) {
    std::vector<std::string> others;
    for (const auto& [ref, param] : operands()) {
      if (!param->written) others.push_back(source.names().at(ref));
    }
    const int32_t result = std::max(about_.subject.result, 0);
    for (int32_t i = 0; i < result; ++i) others.push_back(fmt::format("result[{}]", i));
    text_ += assert_apart(is_listed ? fmt::format("result[{}]", result) : "result", others);
  }

  void assert_like_right(Check check, const ProgramSource& source, bool is_listed) {
    if (check.aspect == Aspect::Storage) return assert_result_apart(source, is_listed);
    // Only the sizes of a result are known where there are no values.
    if (!contract_.has_memory() && check.aspect <= Aspect::Refusal) check = {Kind::Shape, Aspect::Layout};
    if (check.aspect != Aspect::Count) assert_operands_like_right(check, source);
    if (op().returns != Returns::Nothing && (is_full() || about_.subject.operand.empty()))
      assert_results_like_right(check, is_listed);
  }

  void keep_checks_of_a_run() {
    require_for_script(is_full() || !is_whole() || !has_setting(program_, setting::kAgain));
    // Drops the checks of layout and aliasing that only a rule can decide, unless the finding is about them.
    std::erase_if(checks_, [&](const Check& check) {
      return !is_own(check) &&
             (check.kind >= Kind::Aliasing &&
              !(check.aspect == Aspect::Layout && target_.name != "eager" && request_.kind >= Kind::Strides));
    });
    // A write beyond a result's storage shows only if it spoils the values.
    if (is_beyond_storage() && !is_about(Aspect::Elements)) checks_.push_back({Kind::Values, Aspect::Elements});
  }

  // The inputs, or with `cells` their storages, that some call may write.
  std::vector<std::string> written_by_function(const ProgramSource& source, bool cells) const {
    std::vector<std::string> names;
    for (const auto& [name, tensor] : cells ? source.storages() : source.inputs()) {
      bool is_written = cells;
      for (const Call& call : program_.calls) {
        for (size_t p = 0; p < call.args.size(); ++p) {
          for_each_ref(call.args[p], [&](Ref ref) {
            const Tensor* operand = source.reference().find(ref);
            is_written = is_written ||
                         (call.op->params[p].written && (operand == nullptr || operand->storage == tensor.storage));
          });
        }
      }
      if (is_written) names.push_back(name);
    }
    // An op may write to more than its schema says.
    return names.empty() && !about_.subject.operand.empty() ? source.input_names() : names;
  }

  void compare_function_with_eager() {
    ProgramSource::Needs in_eager = needs(false);
    in_eager.earlier_calls = false;
    const ProgramSource source(program_, in_eager);
    const std::string inputs = fmt::format("{}", fmt::join(source.input_names(), ", "));
    const bool has_results =
        returns_last_results(program_) ? op().returns != Returns::Nothing : !program_.returned.empty();
    const bool checks_inputs = is_full() || !has_results || !about_.subject.operand.empty();
    const auto checked = [&](Aspect aspect) {
      return checks_inputs ? written_by_function(source, aspect == Aspect::Cells) : std::vector<std::string>{};
    };
    const auto aliases_of = [&](const char* results, bool is_bare) {
      const int32_t result = std::max(about_.subject.result, 0);
      return is_bare ? fmt::format("[torch._C._is_alias_of({}, t) for t in [{}]]", results, inputs)
                     : fmt::format("[torch._C._is_alias_of({0}[{1}], t) for t in [*{0}[:{1}], {2}]]", results, result,
                                   inputs);
    };
    define_function(/*on_target=*/false);
    line("{}{}{}right = f({})", source.statements(), is_full() ? "fill_fresh_memory(0xBF)\n" : "", seeding(), inputs);
    std::set<std::string> kept;
    for (const Check check : checks_) {
      if (check.aspect == Aspect::Storage) line("right_aliases = {}", aliases_of("right", returns_bare()));
      for (const std::string& name : checked(check.aspect)) kept.insert(fmt::format("right_{0} = {0}\n", name));
    }
    text_ += fmt::format("{}", fmt::join(kept, ""));
    const size_t middle = text_.size();
    run_on_target(seeding() + (is_full() ? "fill_fresh_memory(0x32)\n" : ""),
                  [&](ProgramSource&, const Program&, bool is_bare) {
                    if (is_full()) line("result, right = tensors_in(result), tensors_in(right)");
                    for (Check check : checks_) {
                      if (check.aspect == Aspect::Storage) {
                        line("assert {} == right_aliases, right_aliases", aliases_of("result", is_bare && !is_full()));
                        continue;
                      }
                      // Only the sizes of a result are known where there are no values.
                      if (!contract_.has_memory() && check.aspect <= Aspect::Refusal)
                        check = {Kind::Shape, Aspect::Layout};
                      for (const std::string& name :
                           check.aspect == Aspect::Count ? std::vector<std::string>{} : checked(check.aspect))
                        text_ += assert_alike(check, name, "right_" + name, request_.form);
                      if (has_results && check.aspect != Aspect::Cells && (is_full() || about_.subject.operand.empty()))
                        assert_results_like_right(check, is_full() || !is_bare);
                    }
                  });
    // The same inputs serve twice if the first run leaves them alone.
    const std::string& declarations = source.statements();
    if (!is_full() && kept.empty() && count_writes(program_) == 0 &&
        text_.compare(middle, declarations.size(), declarations) == 0)
      text_.erase(middle, declarations.size());
  }

  // The plain twin says what is right on eager, and eager does on any other target.
  void compare_with_another_run() {
    const ProgramSource::Needs in_eager = needs(false);
    const ProgramSource source(program_, in_eager);
    const bool has_right =
        is_about(Aspect::Elements) || is_full() || !(is_about(Aspect::Cells) || is_about(Aspect::Storage));
    // On contiguous operands, nothing is left of what a check of an operand's layout or cells looks at.
    const bool is_of_layout = is_about(Aspect::Layout) && request_.kind != Kind::Shape;
    require_for_script(!request_.is_control || target_.name != "eager" || (has_right && !is_of_layout));
    const size_t start = text_.size();
    if (has_right) text_ += source.statements();
    if (is_full()) line("fill_fresh_memory(0xBF)");
    if (has_right) run_for_right(source);
    const size_t middle = text_.size();
    std::string before_the_call = seeding() + (is_full() ? "fill_fresh_memory(0x32)\n" : "");
    for (const auto& [storage, written] : storages_of_operands(source))
      before_the_call += fmt::format("old_{0} = {0}.clone()\n", storage);
    run_on_target(before_the_call, [&](ProgramSource& seen, const Program& /*program*/, bool is_bare) {
      if (is_full()) line("result, right = tensors_in(result), tensors_in(right)");
      for (const Check check : checks_) {
        if (check.aspect != Aspect::Cells) assert_like_right(check, seen, is_full() || !is_bare);
      }
      assert_other_cells_stay(source);
      if (in_eager.margins) text_ += seen.assert_margins();
    });
    // The same inputs serve twice if the first run leaves them alone.
    const std::string& inputs = source.statements();
    if (middle > start && !is_full() && text_.compare(middle, inputs.size(), inputs) == 0 &&
        (target_.name == "eager" || count_writes(program_) == 0))
      text_.erase(middle, inputs.size());
  }
};

}  // namespace

std::string write_script(std::span<const Program> programs, const ScriptRequest& request) {
  const bool is_full = request.form == ScriptForm::Full;
  const bool is_training =
      std::ranges::any_of(programs, [&](const Program& each) { return trains(each, request.host.target); });
  const std::string recipe = is_full ? recipe_for_script(request.host, is_training) : "";
  std::string imports;
  std::string text;
  for (const Program& program : programs) {
    const bool is_of_gradients = request.host.target.style == Style::Gradients || trains(program, request.host.target);
    text += is_of_gradients ? gradient_script(program, request, recipe, imports)
                            : ResultScript(program, request, recipe, imports).text();
  }
  text = std::regex_replace(text, std::regex(R"((^|[^\w."])aten\.)"), "$1torch.ops.aten.");
  const std::string& device = request.host.device;
  const std::string placing = device.empty() ? "" : fmt::format("torch.set_default_device(\"{}\")\n", device);
  if (!is_full) return imports + placing + text;
  const std::string helper = text.find("tensors_in(") == std::string::npos
                                 ? ""
                                 : recipe_for_script("results") + "\n\n" + recipe_for_script("closeness") + "\n\n";
  return fmt::format(
      "import faulthandler\nfaulthandler.dump_traceback_later({}, exit=True)  # a hang fails too\n\n{}{}{}{}{}",
      recipe.empty() ? 20 : 600, placing, recipe, recipe.empty() ? "" : "\n\n", helper, text);
}

}  // namespace stridefuzz
