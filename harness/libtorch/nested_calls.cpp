#include "harness/libtorch/nested_calls.h"

#include <ATen/record_function.h>

#include <map>
#include <utility>

#include "harness/libtorch/boxed_op.h"
#include "harness/libtorch/conversions.h"

namespace stridefuzz {
namespace {

// RecordFunction takes plain function pointers, so the recording in progress has to be global.
struct Recording {
  const std::function<void(const Program&)>* report = nullptr;
  bool seen_outermost = false;
} recording;

// Turns the arguments of one dispatcher call into a program.
class Transcriber {
 public:
  std::optional<Program> transcribe(const Op& op, c10::ArrayRef<const c10::IValue> inputs) && {
    const std::optional<BoxedOp> bound = bind_to_dispatcher(op);
    if (!bound || bound->params.size() != inputs.size()) return std::nullopt;
    Call call{&op, std::vector<Arg>(op.params.size())};
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (bound->params[i] == BoxedOp::kDefault || inputs[i].isNone()) continue;
      call.args[bound->params[i]] = argument(inputs[i], type_of(op.params[bound->params[i]].role));
    }
    append(program_, std::move(call));
    return known_ && is_well_formed(program_) ? std::optional(std::move(program_)) : std::nullopt;
  }

 private:
  DType dtype(c10::ScalarType type) {
    known_ = known_ && from_torch(type);
    return from_torch(type).value_or(DType::Float32);
  }

  Ref storage(const c10::Storage& held, DType dtype) {
    const auto [entry, is_new] = declared_.try_emplace(held.unsafeGetStorageImpl());
    if (!is_new) return entry->second;
    const auto nbytes = static_cast<int64_t>(held.nbytes());
    if (nbytes % itemsize(dtype) != 0) dtype = DType::UInt8;
    Call call = storage_call(dtype, nbytes / itemsize(dtype));
    call.args[StorageArg::kResizable] = held.resizable();
    return entry->second = append(program_, std::move(call));
  }

  Ref tensor(const at::Tensor& operand) {
    known_ = known_ && operand.defined() && operand.has_storage();
    if (!known_) return {};
    const auto [entry, is_new] = declared_.try_emplace(operand.unsafeGetTensorImpl());
    if (!is_new) return entry->second;
    Layout layout;
    read_layout(operand, layout);
    const DType type = dtype(operand.scalar_type());
    const Ref held = storage(operand.storage(), type);
    return entry->second = append_input(program_, held, layout, type, operand.is_conj(), operand.is_neg());
  }

  Arg argument(const c10::IValue& value, ArgType type) {
    switch (type) {
      case ArgType::Ref:
        return value.isStorage() ? storage(value.toStorage(), DType::Float32) : tensor(value.toTensor());
      case ArgType::Refs: {
        Refs refs;
        for (const c10::IValue& item : value.toListRef()) refs.push_back(tensor(item.toTensor()));
        return refs;
      }
      case ArgType::Int: return value.toSymInt().expect_int();
      case ArgType::Ints: {
        Ints list;
        for (const c10::IValue& item : value.toListRef()) list.push_back(item.toSymInt().expect_int());
        return list;
      }
      case ArgType::Scalar: return from_torch(value.toScalar());
      case ArgType::Bool: return value.toBool();
      case ArgType::DType: return dtype(value.toScalarType());
      case ArgType::MemoryFormat: return static_cast<MemoryFormat>(value.toMemoryFormat());
      default: return Device{};
    }
  }

  Program program_;
  std::map<const void*, Ref> declared_;
  bool known_ = true;
};

std::unique_ptr<at::ObserverContext> on_call(const at::RecordFunction& call) {
  constexpr std::string_view kNamespace = "aten::";
  const std::string_view name = call.name();
  if (!std::exchange(recording.seen_outermost, true) || !name.starts_with(kNamespace)) return nullptr;
  const std::string overload = call.overload_name();
  const Op* op = find_op(std::string(name.substr(kNamespace.size())) + (overload.empty() ? "" : "." + overload));
  if (op == nullptr) return nullptr;
  if (const std::optional<Program> program = Transcriber().transcribe(*op, call.inputs()))
    (*recording.report)(*program);
  return nullptr;
}

}  // namespace

void record_nested_calls(const std::function<void()>& body, const std::function<void(const Program&)>& report) {
  recording = {&report, false};
  const at::CallbackHandle handle = at::addThreadLocalCallback(at::RecordFunctionCallback(on_call).needsInputs(true));
  body();
  at::removeCallback(handle);
  recording = {};
}

}  // namespace stridefuzz
