#include "harness/libtorch/caller.h"

#include "harness/libtorch/conversions.h"

namespace stridefuzz {

void Caller::rewind(size_t count) {
  if (count >= first_tensors_.size()) return;
  tensors_.resize(first_tensors_[count]);
  first_tensors_.resize(count);
}

const std::optional<BoxedOp>& Caller::boxed(const Op& op) {
  std::optional<BoxedOp>& bound = boxed_ops_[op.index];
  if (!bound) bound = bind_to_dispatcher(op);
  return bound;
}

c10::IValue Caller::box(const Arg& arg, const c10::Argument& formal) const {
  switch (type_of(arg)) {
    case ArgType::Ref: {
      const at::Tensor& operand = tensor(std::get<Ref>(arg));
      return formal.type()->kind() == c10::TypeKind::StorageType ? c10::IValue(operand.storage())
                                                                 : c10::IValue(operand);
    }
    case ArgType::Refs: {
      c10::List<at::Tensor> list;
      for (const Ref ref : std::get<Refs>(arg)) list.push_back(tensor(ref));
      return list;
    }
    case ArgType::Int: return std::get<int64_t>(arg);
    case ArgType::Ints: return to_torch(std::get<Ints>(arg));
    case ArgType::Scalar: return to_torch(std::get<Scalar>(arg));
    case ArgType::Bool: return std::get<bool>(arg);
    case ArgType::DType: return to_torch(std::get<DType>(arg));
    case ArgType::MemoryFormat: return to_torch(std::get<MemoryFormat>(arg));
    case ArgType::Device: return device_;
    default: return {};
  }
}

int64_t Caller::call(const Call& call) {
  const BoxedOp& op = boxed(*call.op).value();
  const std::vector<c10::Argument>& formals = op.handle.schema().arguments();
  stack_.clear();
  for (size_t i = 0; i < formals.size(); ++i) {
    if (op.params[i] != BoxedOp::kDefault) {
      stack_.push_back(box(call.args[op.params[i]], formals[i]));
    } else if (!device_.is_cpu() && call.op->family == Family::Factory && formals[i].name() == "device") {
      stack_.emplace_back(device_);
    } else {
      stack_.push_back(formals[i].default_value().value_or(c10::IValue()));
    }
  }
  op.handle.callBoxed(stack_);
  c10::IValue& result = stack_.at(0);
  if (result.isBool()) return result.toBool() ? 1 : 0;
  // A result without a storage counts as missing, but for a lazy one, which never has any.
  const auto keep_if_whole = [&](at::Tensor made) {
    if (made.defined() && (made.has_storage() || made.is_lazy())) keep(std::move(made));
  };
  if (result.isTensor()) {
    keep_if_whole(std::move(result).toTensor());
  } else {
    for (const c10::IValue& item : result.toListRef()) keep_if_whole(item.toTensor());
  }
  return 0;
}

}  // namespace stridefuzz
