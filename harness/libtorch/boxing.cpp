#include "harness/libtorch/boxing.h"

#include <ATen/ops/_sparse_coo_tensor_unsafe.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/scalar_tensor.h>

#include "harness/libtorch/tensors.h"

namespace stridefuzz::plugin {
namespace {

constexpr int64_t kMostDims = 64;

c10::Scalar scalar_of(const Value& number) {
  switch (number.type) {
    case Value::Type::Bool: return number.integer != 0;
    case Value::Type::Int: return number.integer;
    case Value::Type::Float: return number.re;
    default: return c10::complex<double>(number.re, number.im);
  }
}

c10::IValue box(const Value& value, const c10::TypePtr& formal, c10::Device device, const Tensors& tensors) {
  const c10::Type& type = formal->kind() == c10::TypeKind::OptionalType ? *formal->containedType(0) : *formal;
  switch (value.type) {
    case Value::Type::None: return {};
    case Value::Type::Text: return string_of(value.text);
    case Value::Type::Device: return device;
    case Value::Type::Ints: return to_torch(value.ints);
    case Value::Type::Tensor: {
      const at::Tensor& operand = tensors.at(value.integer);
      return type.kind() == c10::TypeKind::StorageType ? c10::IValue(operand.storage()) : c10::IValue(operand);
    }
    case Value::Type::Items: {
      const c10::TypePtr item_type = type.containedType(0);
      c10::impl::GenericList list(item_type);
      for (const Value& item : value.items) list.push_back(box(item, item_type, device, tensors));
      return list;
    }
    default:
      if (type.kind() == c10::TypeKind::FloatType) return scalar_of(value).toDouble();
      return type.kind() == c10::TypeKind::BoolType ? c10::IValue(scalar_of(value).toBool())
                                                    : c10::IValue(scalar_of(value));
  }
}

bool is_modelled(c10::ScalarType type) {
  // By their numbers, since older releases lack the names from Float8_e5m2 to UInt64.
  const int number = static_cast<int>(type);
  return type <= c10::kBool || type == c10::kBFloat16 || (number >= 23 && number <= 29);
}

}  // namespace

BoxedOp::BoxedOp(c10::OperatorHandle handle, List<Text> params, bool is_factory, bool has_rule)
    : handle_(std::move(handle)), is_factory_(is_factory), has_rule_(has_rule) {
  for (const c10::Argument& formal : handle_.schema().arguments()) {
    const Text* param =
        std::find_if(params.begin(), params.end(), [&](Text name) { return string_of(name) == formal.name(); });
    params_.push_back(param == params.end() ? kDefault : static_cast<int>(param - params.begin()));
  }
}

int64_t BoxedOp::call(List<Value> values, c10::Device device, Tensors& tensors, torch::jit::Stack& stack) const {
  const std::vector<c10::Argument>& formals = handle_.schema().arguments();
  stack.clear();
  for (size_t i = 0; i < formals.size(); ++i) {
    if (params_[i] != kDefault) {
      stack.push_back(box(values[params_[i]], formals[i].type(), device, tensors));
    } else if (!device.is_cpu() && is_factory_ && formals[i].name() == "device") {
      stack.emplace_back(device);
    } else {
      stack.push_back(formals[i].default_value().value_or(c10::IValue()));
    }
  }
  handle_.callBoxed(stack);
  if (!has_rule_) {
    for (const c10::IValue& result : stack) keep_as_tensors(result, tensors);
    stack.clear();
    return 0;
  }
  c10::IValue& result = stack.at(0);
  if (result.isBool()) return result.toBool() ? 1 : 0;
  // A result without a storage counts as missing, but for a lazy one, which never has any.
  const auto keep_if_whole = [&](at::Tensor made) {
    if (made.defined() && (made.has_storage() || made.is_lazy())) tensors.push_back(std::move(made));
  };
  if (result.isTensor()) {
    keep_if_whole(std::move(result).toTensor());
  } else {
    for (const c10::IValue& item : result.toListRef()) keep_if_whole(item.toTensor());
  }
  return 0;
}

// As tensors_in of the Python recipe `results`.
void keep_as_tensors(const c10::IValue& value, Tensors& tensors) {
  if (value.isList()) {
    for (const c10::IValue& item : value.toListRef()) keep_as_tensors(item, tensors);
  } else if (value.isScalar()) {
    tensors.push_back(
        at::scalar_tensor(value.toScalar(), value.isInt() || value.isBool() ? at::kLong : at::kComplexDouble));
  } else if (!value.isTensor() || !value.toTensor().defined()) {
    tensors.push_back(at::empty({0}, at::kByte));
  } else {
    at::Tensor made = value.toTensor();
    TORCH_CHECK_NOT_IMPLEMENTED(!made.is_nested(), "nested tensors are not modelled");
    TORCH_CHECK_NOT_IMPLEMENTED(made.dim() <= kMostDims, "so many dims are not modelled");
    if (made.is_quantized()) made = made.dequantize();
    // Its parts are copied first, so that the op is judged and not to_dense.
    if (made.is_sparse())
      made = at::_sparse_coo_tensor_unsafe(made._indices().clone(at::MemoryFormat::Contiguous),
                                           made._values().clone(at::MemoryFormat::Contiguous), made.sizes(),
                                           made.options());
    if (made.layout() != c10::kStrided) made = made.to_dense();
    if (made._is_zerotensor()) made = made.clone();
    tensors.push_back(is_modelled(made.scalar_type()) ? made : made.to(at::kDouble));
  }
}

Value unbox(const c10::IValue& value, Tensors& tensors, std::deque<std::vector<Value>>& lists) {
  using Type = Value::Type;
  const auto slot = static_cast<Slot>(tensors.size());
  if (value.isNone()) return {};
  if (value.isDevice()) return {Type::Device};
  if (value.isBool()) return {Type::Bool, value.toBool() ? 1 : 0};
  if (value.isInt()) return {Type::Int, value.toInt()};
  if (value.isSymInt()) return {Type::Int, value.toSymInt().expect_int()};
  if (value.isDouble()) return {Type::Float, 0, value.toDouble()};
  if (value.isComplexDouble())
    return {Type::Complex, 0, value.toComplexDouble().real(), value.toComplexDouble().imag()};
  if (value.isStorage()) {
    tensors.push_back(flat_tensor(value.toStorage(), c10::kFloat, 0));
    return {Type::Storage, slot};
  }
  if (value.isTensor() && value.toTensor().defined() && value.toTensor().has_storage()) {
    tensors.push_back(value.toTensor());
    return {Type::Tensor, slot};
  }
  if (!value.isList()) return {Type::Unknown};
  std::vector<Value>& items = lists.emplace_back();
  for (const c10::IValue& item : value.toListRef()) items.push_back(unbox(item, tensors, lists));
  return {Type::Items, 0, 0, 0, {}, {}, list_of(items)};
}

}  // namespace stridefuzz::plugin
