#include "harness/identify/context.h"

#include <utility>

#include "reference/model/cursor.h"

namespace stridefuzz {
namespace {

FeatureBits company_of(const Tensor& tensor, const Program& program, const Interpreter& reference) {
  FeatureBits bits = 0;
  for (int32_t i = 0; std::cmp_less(i, reference.step_count()); ++i) {
    const Op* op = program.calls[i].op;
    for (int32_t k = 0; k < reference.outcome(i).result_count && op->returns != Returns::Storage; ++k) {
      const Tensor& other = *reference.find({i, k});
      bits |= other.identity == tensor.identity ? bit_if(op == &input_op(), Feature::Input)
                                                : bit_if(other.storage == tensor.storage, Feature::Aliased);
    }
  }
  return bits;
}

// Tensors of real size are compared by their first and last cells alone.
bool reaches_outside(const Tensor& result, const Tensor& operand) {
  constexpr int64_t kMostListed = 4096;
  if (result.storage != operand.storage || result.dtype != operand.dtype || result.is_empty()) return false;
  if (operand.is_empty() || result.storage_offset < operand.storage_offset ||
      cells_needed(result) > cells_needed(operand))
    return true;
  if (has_overflowed(result) || has_overflowed(operand) || is_non_overlapping_and_dense(operand) ||
      std::max({result.numel(), operand.numel(), cells_needed(operand)}) > kMostListed)
    return false;
  std::vector<bool> held(cells_needed(operand));
  Cursor own(operand);
  for (int64_t left = operand.numel(); left > 0; --left, own.next()) held[own.cell()] = true;
  Cursor other(result);
  for (int64_t left = result.numel(); left > 0; --left, other.next()) {
    if (!held[other.cell()]) return true;
  }
  return false;
}

}  // namespace

Features step_in_context(const Program& program, Interpreter& reference) {
  using enum Feature;
  const auto position = static_cast<int32_t>(reference.step_count());
  const Call& call = program.calls[position];
  Features features = operand_features(call, reference);
  std::optional<Tensor> subject;
  for (size_t p = 0; p < call.args.size(); ++p) {
    FeatureBits& bits = features.bits[p];
    for_each_ref(call.args[p], [&](Ref ref) {
      const Tensor* tensor = reference.find(ref);
      if (tensor == nullptr) return;
      bits |= company_of(*tensor, program, reference) |
              bit_if((bits & (bit(NonContiguous) | bit(Offset) | bit(SpareStorage))) != 0, Partial);
      if (p == 0 && !subject) subject = *tensor;
    });
  }
  reference.step(call);
  add_outcome_features(features, *call.op, reference);
  if (const Tensor* result = reference.find({position, 0}); result != nullptr && subject) {
    features.bits[Features::kResult] |= bit_if(result->numel() < subject->numel(), Fewer) |
                                        bit_if(result->numel() > subject->numel(), More) |
                                        bit_if(reaches_outside(*result, *subject), Outside);
  }
  return features;
}

}  // namespace stridefuzz
