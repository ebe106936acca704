#include "harness/oracle/op_sets.h"

#include <algorithm>

#include "harness/oracle/scatter_add.h"
#include "harness/program/op_table.h"

namespace stridefuzz {
namespace {

bool any_op(const Op& /*op*/) { return true; }

// What a shrunk storage does is eager's business.
bool tensor_op(const Op& op) { return op.family != Family::Storage; }

// PyTorch documents that a tensor of cuts stays on the CPU, but a device gets every operand.
bool device_op(const Op& op) { return tensor_op(op) && !op.find(Role::CutsTensor); }

// The layout of a result cannot follow from values that a meta tensor does not have.
bool meta_op(const Op& op) { return device_op(op) && !op.find(Role::StartTensor); }

bool traceable_device_op(const Op& op) { return traceable_op(op) && device_op(op); }

// Hashing a storage has nothing to do with the op.
bool ruled_traceable_op(const Op& op) { return op.has_rule() && traceable_op(op); }

// Its result does not depend on where its operands' elements lie, which a transform is free to change.
bool logical_op(const Op& op) {
  return traceable_op(op) && meta_op(op) &&
         !(op.has_rule() && (looks_at_layout(op) || op.wants.pairs || op.name.starts_with("view_copy.dtype")));
}

// vmap documents that it has no out= ops.
bool batchable_op(const Op& op) { return logical_op(op) && std::ranges::none_of(op.params, &Param::is_out); }

// Such an op does to tangents what it does to values. Forward AD has no out= ops either.
bool linear_op(const Op& op) {
  constexpr Family kMoving[] = {Family::View, Family::ViewCopy, Family::Scatter, Family::Copy, Family::Rearranging};
  constexpr std::string_view kOthers[] = {"add.Tensor", "add_.Tensor", "sub.Tensor", "sub_.Tensor",
                                          "mul.Scalar", "mul_.Scalar", "neg",        "neg_",
                                          "copy_",      "zero_",       "where.self"};
  const bool moves =
      std::ranges::count(kMoving, op.family) > 0 && !op.find(Role::Value) && !op.name.starts_with("detach");
  return batchable_op(op) && (moves || std::ranges::count(kOthers, op.name) > 0);
}

// A leaf that requires a gradient cannot be written.
bool differentiable_op(const Op& op) { return op.has_rule() ? is_differentiable_view(op) : !op.written_param(); }

}  // namespace

bool traceable_op(const Op& op) {
  if (!op.has_rule()) return schema_of(op).returns_only_tensors;
  return tensor_op(op) && op.family != Family::Query && op.family != Family::UncheckedView && !op.find(Role::Storage);
}

bool looks_at_layout(const Op& op) {
  return op.find(Role::Strides) || op.base_name().starts_with("resize_") || op.name.starts_with("view.dtype");
}

std::span<const std::pair<std::string_view, OpSet>> op_sets() {
  static constexpr std::pair<std::string_view, OpSet> kSets[] = {{"traceable", traceable_op},
                                                                 {"all", any_op},
                                                                 {"tensors", tensor_op},
                                                                 {"device", device_op},
                                                                 {"meta", meta_op},
                                                                 {"traceable-device", traceable_device_op},
                                                                 {"ruled", ruled_traceable_op},
                                                                 {"batchable", batchable_op},
                                                                 {"linear", linear_op},
                                                                 {"differentiable", differentiable_op}};
  return kSets;
}

}  // namespace stridefuzz
