#include "harness/trace/expected_call.h"

#include <fmt/format.h>

#include "harness/program/op_table.h"
#include "harness/trace/exceptions.h"
#include "reference/model/cursor.h"

namespace stridefuzz {
namespace {

std::string_view name_of_operand(const TensorState& operand) {
  return operand.param != nullptr ? operand.param->name : "the incoming gradient";
}

bool is_written_by_schema(const TensorState& operand) { return operand.param != nullptr && operand.param->written; }

void expect_result(const Op& op, const Snapshot& right, size_t index, const Contract& contract, TensorState& result) {
  const bool is_duplicate = schema_of(op).returns_written;
  // Where eager returns None, another target may return anything, since no caller reads it.
  const bool is_unread = !contract.is_exact() && result.is_absent();
  result.promised = is_duplicate || is_unread ? Promised::Nothing
                    : contract.is_exact()     ? Promised::Sizes
                                              : Promised::Strides;
  result.sharing = is_duplicate || may_return_operands(op) || right.are_gradients ? Sharing::Any : Sharing::Apart;
  result.promises_storage = false;
  result.storage = {};
  result.label = right.result_count == 1 ? "the result" : lasting_label(fmt::format("result {}", index));
  if (!right.are_gradients) return;
  result.param = right.operands()[index].param;
  result.label = lasting_label(fmt::format("the gradient of {}", name_of_operand(right.operands()[index])));
}

// The twin says nothing of layouts, but an operand keeps its own unless it has to be resized.
void expect_operand(const Op& op, const TensorState& given, const Contract& contract, TensorState& operand) {
  operand.is_written = is_written_by_schema(given);
  operand.is_resized = operand.is_written && given.sizes != operand.sizes;
  if (!operand.is_written || (contract.is_exact() && !operand.is_resized)) static_cast<Layout&>(operand) = given;
  operand.promised = operand.is_written      ? Promised::Cells
                     : contract.has_memory() ? Promised::Layout
                                             : Promised::Nothing;
  if (contract.is_exact() && operand.is_resized) operand.promised = Promised::Sizes;
  operand.sharing = Sharing::Any;
  operand.promises_storage = operand.is_written || !schema_of(op).has_tag("maybe_aliasing_or_mutating");
  operand.storage = given.storage;
  operand.label = name_of_operand(given);
}

// The other cells of its storage must stay as they were.
void leave_elements_open(const TensorState& given, bool is_resized, std::span<TensorState> operands) {
  const auto own =
      std::ranges::find_if(operands, [&](const TensorState& each) { return each.storage.name == given.storage.name; });
  using Held = std::pair<std::shared_ptr<const void>, std::vector<uint8_t>>;
  const auto held = std::make_shared<Held>(own->storage.owner, std::vector<uint8_t>(given.storage.bytes.size(), 0xff));
  std::vector<uint8_t>& defined = held->second;
  std::ranges::copy(own->storage.defined, defined.begin());
  const int64_t size = itemsize(given.dtype);
  if (is_resized) {
    std::fill(defined.begin() + std::min(given.storage_offset * size, std::ssize(defined)), defined.end(), 0);
  } else {
    Cursor cursor(given);
    for (int64_t left = given.numel(); left > 0; --left, cursor.next())
      std::fill_n(defined.begin() + (cursor.cell() * size), size, 0);
  }
  for (TensorState& operand : operands) {
    if (operand.storage.name != given.storage.name) continue;
    operand.storage.defined = defined;
    operand.storage.owner = held;
  }
}

}  // namespace

Outputs outputs_of(const Op& op, const Snapshot& after) {
  Outputs outputs;
  for (size_t i = after.result_count; i < after.tensors.size(); ++i) {
    if (is_written_by_schema(after.tensors[i])) outputs.push_back(i);
  }
  for (int32_t i = 0; i < after.result_count && !schema_of(op).returns_written; ++i) outputs.push_back(i);
  return outputs;
}

bool may_return_operands(const Op& op) {
  // An op that is made of others is free to return what one of them does.
  return schema_of(op).has_tag("composite") || schema_of(op).has_tag("maybe_aliasing_or_mutating");
}

Snapshot expected_after(const Op& op, const Snapshot& before, const Snapshot& right, const Contract& contract) {
  Snapshot expected = right;
  const std::span operands = std::span(expected.tensors).subspan(right.result_count);
  for (int32_t i = 0; i < right.result_count; ++i) expect_result(op, right, i, contract, expected.tensors[i]);
  for (size_t i = 0; i < operands.size(); ++i) expect_operand(op, before.tensors[i], contract, operands[i]);
  for (size_t i = 0; i < operands.size(); ++i) {
    if (operands[i].is_written) leave_elements_open(before.tensors[i], operands[i].is_resized, operands);
  }
  const Outputs outputs = contract.is_exact() && !right.are_gradients ? outputs_of(op, right) : Outputs{};
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!why_output_is_free(op, i).empty()) expected.tensors[outputs[i]].promised = Promised::AnySizes;
  }
  return expected;
}

std::vector<Adopted> results_to_adopt(const Snapshot& after) {
  std::vector<const TensorState*> tensors;
  for (const std::span<const TensorState> part : {after.operands(), after.results()}) {
    for (const TensorState& tensor : part) tensors.push_back(&tensor);
  }
  std::vector<Adopted> results;
  for (const TensorState& result : after.results()) {
    auto first = std::ranges::find(tensors, result.identity, &TensorState::identity);
    const bool is_that_alias = *first != &result;
    if (!is_that_alias)
      first =
          std::ranges::find_if(tensors, [&](const auto* each) { return each->storage.name == result.storage.name; });
    results.push_back(
        {result, result.dtype, result.conj, result.neg, static_cast<int32_t>(first - tensors.begin()), is_that_alias});
  }
  return results;
}

}  // namespace stridefuzz
