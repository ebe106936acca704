#include "harness/oracle/usage_drawing.h"

#include "harness/generate/editing.h"
#include "harness/generate/random_layouts.h"
#include "harness/generate/reshaping.h"
#include "harness/oracle/staging.h"
#include "harness/program/op_table.h"
#include "harness/program/usage.h"
#include "harness/trace/operands.h"

namespace stridefuzz {
namespace {

// Of 1000 programs. A compiler that takes many programs in a graph must give each of the costly ones its own.
int64_t share_of(const Setting& setting, const Target& target) {
  using namespace setting;
  const std::string_view key = setting.key;
  if (key == kBackward) return target.batches ? 100 : 300;
  if (key == kAgain) return target.batches ? 40 : 200;
  if (key == kInputs) return target.batches ? 150 : 400;
  if (key == kComposed || key == kSaved) return 250;
  if (key == kBetween || key == kExample || key == kSizes) return 300;
  if (is_of_one_target(key)) return 1000 - (1000 / std::ssize(setting.values));
  if (key == kMode) return 4;
  return key == kOptions ? 16 : 600;
}

// A compiler fuses an op with those that make its operands, and then loops over all of their layouts at once.
void compute_an_operand(Program& program, Random& random) {
  const auto last = static_cast<int32_t>(program.calls.size() - 1);
  Refs read;
  for (size_t p = 0; p < program.calls[last].args.size(); ++p) {
    if (!program.calls[last].op->params[p].written)
      for_each_ref(program.calls[last].args[p], [&](Ref ref) { read.push_back(ref); });
  }
  if (read.empty()) return;
  const Ref operand = read[random.pick(std::ssize(read))];
  const Call& input = program.calls[operand.call];
  const auto dtype =
      std::get<DType>(program.calls[std::get<Ref>(input.args[InputArg::kStorage]).call].args[StorageArg::kDType]);
  const Layout layout = random_layout(random, input_layout(input).sizes, kSampleBudget.elements);
  if (has_overflowed(layout) || std::ranges::any_of(layout.strides, [](int64_t stride) { return stride >> 20 != 0; }))
    return;
  // Zeros keep the call valid.
  Call zeros = storage_call(dtype, std::max(cells_needed(layout), layout.storage_offset));
  zeros.args[StorageArg::kValues] = Scalars(std::get<int64_t>(zeros.args[StorageArg::kCells]),
                                            dtype == DType::Bool ? Scalar::of_bool(false) : Scalar::of_int(0));
  Program computed = program;
  insert_calls(computed, last,
               {zeros, input_call({last, 0}, layout), make_call(op_named("add.Tensor"), {operand, Ref{last + 1, 0}})});
  replace_uses(computed, operand, {last + 2, 0}, last + 2);
  Interpreter reference(kSampleBudget);
  reference.run(computed, computed.calls.size() - 1);
  if (reference.find({last + 2, 0}) != nullptr && !has_undefined_operand(computed.calls.back(), reference))
    program = std::move(computed);
}

}  // namespace

void draw_usage(Program& program, const Target& target, Random& random) {
  if (program.calls.empty()) return;
  const bool has_rule = !has_unruled_op(program);
  if (target.vectorizes && random.percent(40)) {
    if (has_rule) program = on_vector_sizes(program, Budget::small(), random);
    if (!has_rule && count_op_calls(program) == 1) compute_an_operand(program, random);
  }
  if (target.name == "eager" && is_checked_op(*program.calls.back().op) && random.percent(8))
    set_setting(program, *setting_named(setting::kRows), "far");
  const Budget budget = budget_for(program, Budget::small());
  const auto calls_that_run = [&] {
    return target.style == Style::Whole ? stage(program, target, budget).program.calls.size() : 0;
  };
  const size_t usual = target.settings.empty() ? 0 : calls_that_run();
  for (const Setting& chosen : target.settings) {
    const std::string_view key = chosen.key;
    const bool is_moot = (key == setting::kSpelling && !has_rule) ||
                         (key == setting::kAgain && has_setting(program, setting::kBackward)) ||
                         (key == setting::kBetween && !has_setting(program, setting::kBackward));
    if (is_moot || random.pick(1000) >= share_of(chosen, target)) continue;
    set_setting(program, chosen, chosen.values[1 + random.pick(std::ssize(chosen.values) - 1)]);
    if (calls_that_run() < usual) set_setting(program, chosen, chosen.values.front());
  }
  // Few programs have inputs that share a storage, so those get a second chance to be given as views.
  if (target.has(setting::kInputs) && !has_setting(program, setting::kInputs) && random.flip()) {
    set_setting(program, setting::kInputs, random.flip() ? "views" : "views-of-storage");
    if (calls_that_run() < usual) program.usage.erase(std::string(setting::kInputs));
  }
  if (setting_of(program, setting::kOptions).starts_with("cpp.min_chunk_size"))
    program.threads = static_cast<int>(random.between(2, 4));
}

}  // namespace stridefuzz
