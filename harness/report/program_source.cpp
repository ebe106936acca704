#include "harness/report/program_source.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "harness/generate/sample.h"
#include "harness/program/usage.h"
#include "harness/report/input_source.h"
#include "reference/model/dense_strides.h"

namespace stridefuzz {
namespace {

constexpr int kMarginCells = 256;

std::string over_storage_of(const std::string& holder, DType dtype, const Layout& layout) {
  return fmt::format("{0}.new_empty(0, dtype=torch.{1}).set_({0}.untyped_storage(), {2}, {3}, {4})", holder,
                     name_of(dtype), layout.storage_offset, python_tuple(layout.sizes), python_tuple(layout.strides));
}

// Views reach only whole cells, and check that their strides do not overflow.
bool can_be_a_view(const Tensor& input, DType of_storage) {
  const int64_t nbytes = input.storage->nbytes;
  return !has_overflowed(input) && (input.dtype == of_storage || (nbytes > 0 && nbytes % itemsize(input.dtype) == 0));
}

}  // namespace

std::string indented(std::string_view statements) {
  std::string text;
  for (const char c : statements)
    text += c != '\n' && (text.empty() || text.back() == '\n') ? std::string("    ") + c : std::string(1, c);
  return text;
}

ProgramSource::ProgramSource(const Program& program, Needs needs)
    : program_(program),
      needs_(needs),
      spelling_{needs.recipe, needs.form < ScriptForm::Aten, has_setting(program, setting::kAgain)},
      names_(python_names(program)) {
  for (auto& [ref, name] : names_) {
    if (program.calls[ref.call].op == &storage_op()) name.replace(0, 1, "base");
  }
  for (int32_t i = 0; std::cmp_less(i + 1, program.calls.size()); ++i) {
    const Call& call = program.calls[i];
    const Status status = reference_.step(call).status;
    if (call.op->is_declaration() && status != Status::Done) continue;
    if (call.op == &storage_op()) declare_storage({i, 0});
    if (call.op == &input_op()) declare_input({i, 0});
    // The reference skips a call that needs the result of an op without a rule.
    if (call.op->is_declaration() || (status == Status::Skipped && !has_unruled_op(program))) continue;
    const std::string text = status == Status::Refused
                                 ? fmt::format("try:\n    {}\nexcept Exception:\n    pass\n", spelt(call, names_))
                                 : statement(i);
    earlier_calls_ += text;
    if (needs.earlier_calls) statements_ += text;
  }
}

std::string ProgramSource::spelt(const Call& call, const Names& names) const {
  if (needs_.form == ScriptForm::Full) return python_call(call, names, spelling_);
  const std::optional<std::string> text = call_source(call, names, needs_.form);
  return text ? *text : throw NoSuchScript{};
}

std::string ProgramSource::statement(int32_t position) const {
  const Call& call = program_.calls[position];
  return assignment_text(call, position, names_) + spelt(call, names_) + "\n";
}

// A storage gets a name only if something needs it beside its one input.
void ProgramSource::declare_storage(Ref ref) {
  const Tensor& made = *reference_.find(ref);
  const std::string& name = names_.at(ref);
  int uses = needs_.storages || needs_.margins || needs_.form == ScriptForm::Full ? 2 : 0;
  for (const Call& each : program_.calls) {
    for_each_operand(each, [&](Ref used) { uses += (used == ref ? 1 : 0) * (each.op == &input_op() ? 1 : 2); });
  }
  std::string cells = cells_source(program_.calls[ref.call], made, reference_.memory(), needs_.exact_values);
  if (needs_.no_values)
    cells = fmt::format("torch.empty({}, dtype=torch.{})", whole_storage(made).numel(), name_of(made.dtype));
  // Memory that comes through DLPack cannot be resized.
  if (!made.storage->resizable && needs_.fixed_storages) cells = "torch.from_dlpack(" + cells + ")";
  if (spelling_.defines("\ndef place(")) {
    statements_ += fmt::format("placed = place({}.untyped_storage())\n", cells);
    cells = fmt::format("torch.empty(0, dtype=torch.{}, device=placed.device).set_(placed)", name_of(made.dtype));
  }
  if (uses > 1) statements_ += fmt::format("{} = {}\n", name, cells);
  if (needs_.margins)
    statements_ += fmt::format("{0} = torch.cat([{0}, {0}.new_ones({1})])[:-{1}]\n", name, kMarginCells);
  cells_[ref] = uses > 1 ? name : cells;
  declared_[ref] = made.storage->bytes;
}

std::string ProgramSource::as_views(const Tensor& input, Ref storage) const {
  const Tensor& over = *reference_.find(storage);
  const bool is_named = cells_.at(storage) == names_.at(storage);
  const std::string dtype = input.dtype == DType::Float32 ? "" : fmt::format(", dtype=torch.{}", name_of(input.dtype));
  if (!is_named && input.storage->nbytes == 0 && input.layout() == contiguous_layout(input.sizes))
    return fmt::format("torch.empty({}{})", fmt::join(input.sizes, ", "), dtype);
  const ViewChain chain = view_chain(input.layout(), input.storage->nbytes / itemsize(input.dtype));
  const std::string parent = chain.parent.empty() ? "()" : fmt::format("{}", fmt::join(chain.parent, ", "));
  if (needs_.any_values && !is_named && over.storage->resizable &&
      type_of(program_.calls[storage.call].args[StorageArg::kValues]) == ArgType::None)
    return fmt::format("torch.ones({}{}){}", parent, dtype, chain.views);
  std::string text = cells_.at(storage);
  if (input.dtype != over.dtype) text += fmt::format(".view(torch.{})", name_of(input.dtype));
  if (chain.parent.size() != 1) text += fmt::format(".view({})", parent);
  // A call that resizes the input must not resize the tensor that stands for its storage.
  const auto may_resize = [](const Call& call) {
    return call.op->family == Family::InPlaceLayout || call.op->find(Role::Out);
  };
  text += chain.views;
  return text == names_.at(storage) && std::ranges::any_of(program_.calls, may_resize) ? text + ".detach()" : text;
}

void ProgramSource::declare_input(Ref ref) {
  const Tensor& made = *reference_.find(ref);
  const std::string& name = names_.at(ref);
  const Ref over = std::get<Ref>(program_.calls[ref.call].args[InputArg::kStorage]);
  // An input that is no view is as the worker makes it, which autograd and the compilers can tell.
  if (needs_.form >= ScriptForm::Aten && (needs_.form == ScriptForm::Full || !cells_.contains(over) ||
                                          !can_be_a_view(made, reference_.find(over)->dtype))) {
    if (cells_.contains(over) && cells_[over] != names_.at(over))
      statements_ += fmt::format("{} = {}\n", names_.at(over), std::exchange(cells_[over], names_.at(over)));
    statements_ += fmt::format("{} = {}\n", name, over_storage_of(names_.at(over), made.dtype, made));
    if (made.conj) statements_ += fmt::format("torch._C._set_conj({}, True)\n", name);
    if (made.neg) statements_ += fmt::format("torch._C._set_neg({}, True)\n", name);
  } else if (cells_.contains(over)) {
    statements_ += fmt::format("{} = {}{}{}\n", name, as_views(made, over), made.conj ? ".conj()" : "",
                               made.neg ? "._neg_view()" : "");
  } else {
    throw NoSuchScript{};
  }
  if (setting_of(program_, setting::kInputs) == "views" && needs_.form != ScriptForm::Full) make_view_of_first(ref);
  if (has_setting(program_, setting::kRows) && !needs_.plain_inputs)
    statements_ += fmt::format("{0} = far_apart({0})\n", name);
  if (needs_.plain_inputs) statements_ += fmt::format("{0} = {0}.clone(memory_format=torch.contiguous_format)\n", name);
  if (spelling_.defines("\ndef adopt(")) statements_ += fmt::format("{0} = adopt({0})\n", name);
}

// The first input over a storage is no view itself, and the later ones are views of it.
void ProgramSource::make_view_of_first(Ref ref) {
  const Tensor& made = *reference_.find(ref);
  const std::vector<Named> all = inputs_up_to(ref.call + 1);
  const Named& first = *std::ranges::find_if(
      all, [&](const Named& each) { return each.tensor.storage == made.storage && each.tensor.dtype == made.dtype; });
  const std::string& name = names_.at(ref);
  statements_ += first.name == name
                     ? fmt::format("{0} = {0}.detach()\n", name)
                     : fmt::format("{} = {}.as_strided({}, {}, {})\n", name, first.name, python_tuple(made.sizes),
                                   python_tuple(made.strides), made.storage_offset);
}

std::string ProgramSource::function() const {
  if (!has_unruled_op(program_) || needs_.form == ScriptForm::Full || has_setting(program_, setting::kSizes)) {
    Program returning = program_;
    // Only the full form takes a lone result in a list.
    if (needs_.form != ScriptForm::Full && returns_last_results(program_) &&
        program_.calls.back().op->returns == Returns::Tensor)
      returning.returned = {{static_cast<int32_t>(program_.calls.size() - 1), 0}};
    const std::string text = python_function(returning, spelling_);
    return needs_.form == ScriptForm::Full ? text : text.substr(0, text.find("    return []"));
  }
  std::string body;
  const bool ends_with_call = returns_last_results(program_);
  for (int32_t i = 0; std::cmp_less(i + (ends_with_call ? 1 : 0), program_.calls.size()); ++i) {
    if (!program_.calls[i].op->is_declaration()) body += statement(i);
  }
  const std::string results = ends_with_call            ? last_call()
                              : program_.returns_bare() ? to_text(program_.returned[0], names_)
                                                        : to_text(program_.returned, names_);
  return fmt::format("def f({}):\n{}    return {}\n", fmt::join(input_names(), ", "), indented(body), results);
}

std::string ProgramSource::last_call(const Names& replaced) const {
  Names names = replaced;
  names.insert(names_.begin(), names_.end());
  return spelt(program_.calls.back(), names);
}

std::string ProgramSource::last_arguments() const {
  const Call& call = program_.calls.back();
  return python_call(call, names_, {}).substr(python_op(*call.op).size());
}

std::vector<Named> ProgramSource::inputs_up_to(size_t end) const {
  std::vector<Named> found;
  for (const auto& [ref, name] : names_) {
    if (program_.calls[ref.call].op == &input_op() && std::cmp_less(ref.call, end) && reference_.find(ref) != nullptr)
      found.push_back({name, *reference_.find(ref)});
  }
  return found;
}

std::vector<std::string> ProgramSource::input_names() const {
  std::vector<std::string> names;
  for (const Named& input : inputs()) names.push_back(input.name);
  return names;
}

std::vector<Named> ProgramSource::storages() const {
  std::vector<Named> found;
  for (const auto& [ref, bytes] : declared_) {
    Tensor cells = *reference_.find(ref);
    cells.sizes = {std::get<int64_t>(program_.calls[ref.call].args[StorageArg::kCells])};
    found.push_back({names_.at(ref), cells});
  }
  return found;
}

std::vector<Named> ProgramSource::written_storages() const {
  const std::vector<Named> all = storages();
  std::vector<Named> written;
  auto storage = all.begin();
  for (const auto& [ref, bytes] : declared_) {
    if (storage->tensor.storage->bytes != bytes) written.push_back(*storage);
    ++storage;
  }
  return written.empty() ? all : written;
}

std::string ProgramSource::assert_margins() const {
  std::string text;
  for (const auto& [name, cells] : storages())
    text += fmt::format("assert {}.as_strided([{}], [1], {}).eq(1).all(), \"written beyond the storage\"\n", name,
                        kMarginCells, cells.sizes[0]);
  return text;
}

}  // namespace stridefuzz
