// Runs programs on the linked libtorch's CPU kernels, through the boxed dispatcher.
#include <ATen/Parallel.h>
#include <ATen/native/Resize.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/empty_strided.h>
#include <c10/core/CPUAllocator.h>
#include <c10/util/Logging.h>
#include <torch/csrc/autograd/autograd.h>

#include "harness/targets/libtorch/boxed_op.h"
#include "harness/targets/libtorch/conversions.h"
#include "harness/targets/libtorch/guarded_memory.h"
#include "harness/targets/libtorch/libtorch.h"
#include "harness/targets/libtorch/nested_calls.h"
#include "reference/model/dense_strides.h"

namespace stridefuzz {
namespace {

struct SilentWarnings final : c10::WarningHandler {
  void process(const c10::Warning& /*warning*/) override {}
};

void set_up_process() {
  static SilentWarnings silent;
  c10::WarningUtils::set_warning_handler(&silent);
  // Collecting a backtrace is most of what a refusal costs.
  c10::SetStackTraceFetcher([] {
    static const c10::Backtrace none = std::make_shared<c10::PrecomputedLazyValue<std::string>>("");
    return none;
  });
  at::set_num_threads(1);
}

ErrorClass class_of(const std::exception& error) {
  if (dynamic_cast<const c10::IndexError*>(&error) != nullptr) return ErrorClass::Index;
  if (dynamic_cast<const c10::ValueError*>(&error) != nullptr) return ErrorClass::Value;
  if (dynamic_cast<const c10::TypeError*>(&error) != nullptr) return ErrorClass::Type;
  if (dynamic_cast<const c10::NotImplementedError*>(&error) != nullptr) return ErrorClass::NotImplemented;
  return dynamic_cast<const std::bad_alloc*>(&error) != nullptr ? ErrorClass::Other : ErrorClass::Runtime;
}

// Built by hand, so that a fault in a kernel cannot spoil the inputs that are meant to show it.
at::Tensor tensor_over(c10::Storage storage, DType dtype) {
  return at::detail::make_tensor<c10::TensorImpl>(std::move(storage), c10::DispatchKeySet(c10::DispatchKey::CPU),
                                                  c10::scalarTypeToTypeMeta(to_torch(dtype)));
}

class LibtorchSession final : public Session {
 public:
  bool has(const Op& op) override { return is_called_directly(op) || boxed(op); }

  void rewind(size_t count) override {
    if (count >= steps_.size()) return;
    tensors_.resize(steps_[count].first_tensor);
    storages_.resize(steps_[count].first_storage);
    steps_.resize(count);
    take_freed_damage();
  }

  void declare_storage(const Call& call, std::span<const uint8_t> bytes) override {
    skip();
    c10::Storage storage(c10::Storage::use_byte_size_t{}, bytes.size(), c10::GetCPUAllocator(),
                         std::get<bool>(call.args[StorageArg::kResizable]));
    if (!bytes.empty()) std::memcpy(storage.mutable_data(), bytes.data(), bytes.size());
    tensors_.push_back(tensor_over(std::move(storage), std::get<DType>(call.args[StorageArg::kDType])));
  }

  Reply run(const Call& call) override {
    skip();
    Reply reply;
    try {
      reply.answer = is_called_directly(*call.op) ? call_directly(call) : call_boxed(call);
      reply.result_count = static_cast<int32_t>(tensors_.size() - steps_.back().first_tensor);
    } catch (const std::exception& error) {
      reply = {.refused = true, .error = class_of(error), .out_of_memory = take_refused_allocation()};
      remember(error);
    }
    return reply;
  }

  void skip() override { steps_.push_back({tensors_.size(), storages_.size()}); }

  std::string refusal_message() override { return message_.substr(0, message_.find('\n')); }

  void observe(Ref ref, Observed& observed) override {
    const at::Tensor& seen = tensor(ref);
    read_layout(seen, observed);
    observed.dtype = from_torch(seen.scalar_type());
    observed.conj = seen.is_conj();
    observed.neg = seen.is_neg();
    observed.identity = seen.unsafeGetTensorImpl();
    const auto known = std::find_if(storages_.rbegin(), storages_.rend(), [&](const c10::Storage& storage) {
      return storage.unsafeGetStorageImpl() == seen.storage().unsafeGetStorageImpl();
    });
    observed.storage = static_cast<int>(known == storages_.rend() ? storages_.size() : storages_.rend() - known - 1);
    if (known == storages_.rend()) storages_.push_back(seen.storage());
  }

  std::span<const uint8_t> storage_bytes(int storage) override {
    return {static_cast<const uint8_t*>(storages_[storage].data()), storages_[storage].nbytes()};
  }

  bool has_stray_write(int storage) override {
    return take_freed_damage() || guards_are_damaged(storages_[storage].data_ptr());
  }

  void track_gradients() override { tracks_gradients_ = true; }

  std::optional<std::vector<double>> gradient(Ref result, Ref leaf, std::span<const double> upstream,
                                              bool reversed) override {
    try {
      const at::Tensor& output = tensor(result);
      const at::Tensor weights = at::empty(output.sizes(), output.is_complex() ? c10::kComplexDouble : c10::kDouble);
      std::copy(upstream.begin(), upstream.end(), static_cast<double*>(weights.data_ptr()));
      Layout layout;
      read_layout(weights, layout);
      if (reversed) layout.strides = packed_strides(layout.sizes, first_integers(layout.dim()));
      const at::Tensor given =
          at::empty_strided(output.sizes(), to_torch(layout.strides), output.scalar_type()).copy_(weights);
      const at::Tensor found = torch::autograd::grad({output}, {tensor(leaf)}, {given}, /*retain_graph=*/true)[0];
      const at::Tensor flat =
          at::empty(found.sizes(), found.is_complex() ? c10::kComplexDouble : c10::kDouble).copy_(found);
      const auto* first = static_cast<const double*>(flat.const_data_ptr());
      return std::vector<double>(first, first + (flat.nbytes() / sizeof(double)));
    } catch (const std::exception& error) {
      remember(error);
      return std::nullopt;
    }
  }

  void trace(const Call& call, const std::function<void(const Program&)>& report) override {
    record_nested_calls([&] { run(call); }, report);
  }

 private:
  struct Step {
    size_t first_tensor;
    size_t first_storage;
  };

  const at::Tensor& tensor(Ref ref) const { return tensors_[steps_[ref.call].first_tensor + ref.result]; }

  void remember(const std::exception& error) {
    const auto* torch_error = dynamic_cast<const c10::Error*>(&error);
    message_ = torch_error != nullptr ? torch_error->msg().c_str() : error.what();
  }

  const std::optional<BoxedOp>& boxed(const Op& op) {
    std::optional<BoxedOp>& bound = boxed_ops_[op.index];
    if (!bound) bound = bind_to_dispatcher(op);
    return bound;
  }

  void declare_input(const Call& call) {
    const at::Tensor& source = tensor(std::get<Ref>(call.args[InputArg::kStorage]));
    const auto* dtype = std::get_if<DType>(&call.args[InputArg::kDType]);
    at::Tensor input =
        tensor_over(source.storage(), dtype != nullptr ? *dtype : from_torch(source.scalar_type()).value());
    input.unsafeGetTensorImpl()->set_sizes_and_strides(to_torch(std::get<Ints>(call.args[InputArg::kSizes])),
                                                       to_torch(std::get<Ints>(call.args[InputArg::kStrides])),
                                                       std::get<int64_t>(call.args[InputArg::kOffset]));
    if (std::get<bool>(call.args[InputArg::kConj])) input._set_conj(true);
    if (std::get<bool>(call.args[InputArg::kNeg])) input._set_neg(true);
    if (tracks_gradients_ && (input.is_floating_point() || input.is_complex())) input.set_requires_grad(true);
    tensors_.push_back(std::move(input));
  }

  int64_t call_directly(const Call& call) {
    if (call.op == &input_op()) {
      declare_input(call);
      return 0;
    }
    const at::Tensor& self = tensor(std::get<Ref>(call.args[0]));
    const std::string_view name = call.op->base_name();
    if (name == "numel") return self.numel();
    if (name == "is_non_overlapping_and_dense") return self.is_non_overlapping_and_dense() ? 1 : 0;
    if (name == "suggest_memory_format") return static_cast<int64_t>(self.suggest_memory_format());
    if (name == "is_contiguous") {
      return self.is_contiguous(
                 to_torch(call.args.size() > 1 ? std::get<MemoryFormat>(call.args[1]) : MemoryFormat::Contiguous))
                 ? 1
                 : 0;
    }
    at::native::resize_bytes_cpu(self.storage().unsafeGetStorageImpl(), std::get<int64_t>(call.args[1]));
    return 0;
  }

  c10::IValue box(const Arg& arg, const c10::Argument& formal) const {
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
      case ArgType::Device: return c10::Device(c10::kCPU);
      default: return {};
    }
  }

  int64_t call_boxed(const Call& call) {
    const BoxedOp& op = boxed(*call.op).value();
    const std::vector<c10::Argument>& formals = op.handle.schema().arguments();
    stack_.clear();
    for (size_t i = 0; i < formals.size(); ++i) {
      stack_.push_back(op.params[i] == BoxedOp::kDefault ? formals[i].default_value().value_or(c10::IValue())
                                                         : box(call.args[op.params[i]], formals[i]));
    }
    op.handle.callBoxed(stack_);
    c10::IValue& result = stack_.at(0);
    if (result.isBool()) return result.toBool() ? 1 : 0;
    if (result.isTensor()) {
      keep(std::move(result).toTensor());
    } else {
      for (const c10::IValue& item : result.toListRef()) keep(item.toTensor());
    }
    return 0;
  }

  // A result without a storage counts as missing.
  void keep(at::Tensor result) {
    if (result.defined() && result.has_storage()) tensors_.push_back(std::move(result));
  }

  std::vector<std::optional<BoxedOp>> boxed_ops_{all_ops().size()};
  std::vector<Step> steps_;
  std::vector<at::Tensor> tensors_;
  std::vector<c10::Storage> storages_;  // in the order seen; held, so that no address is used twice
  torch::jit::Stack stack_;
  std::string message_;
  bool tracks_gradients_ = false;
};

}  // namespace

std::unique_ptr<Session> make_libtorch_session(std::optional<Budget> budget) {
  // Twice the budget leaves room for a kernel's temporaries.
  if (budget) install_guarded_allocator(2 * budget->bytes);
  [[maybe_unused]] static const bool ready = (set_up_process(), true);
  return std::make_unique<LibtorchSession>();
}

}  // namespace stridefuzz
