#include "harness/libtorch/stepper.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/FunctionalTensorWrapper.h>
#include <ATen/Parallel.h>
#include <ATen/native/Resize.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/empty_strided.h>
#include <ATen/record_function.h>
#include <torch/csrc/autograd/autograd.h>

#include "harness/libtorch/boxing.h"
#include "harness/libtorch/guarded_memory.h"
#include "harness/libtorch/tensors.h"

// Its header would add a third to the time that the plug-in takes to compile.
namespace torch::lazy {
TORCH_API void InitTorchScriptBackend();
}

namespace stridefuzz::plugin {
namespace {

namespace functional = at::functionalization::impl;

Error::Class class_of(const std::exception& error) {
  if (dynamic_cast<const c10::IndexError*>(&error) != nullptr) return Error::Class::Index;
  if (dynamic_cast<const c10::ValueError*>(&error) != nullptr) return Error::Class::Value;
  if (dynamic_cast<const c10::TypeError*>(&error) != nullptr) return Error::Class::Type;
  if (dynamic_cast<const c10::NotImplementedError*>(&error) != nullptr) return Error::Class::NotImplemented;
  return dynamic_cast<const std::bad_alloc*>(&error) != nullptr ? Error::Class::Other : Error::Class::Runtime;
}

at::Tensor all_bytes_of(const c10::Storage& storage) {
  return flat_tensor(storage, c10::kByte, static_cast<int64_t>(storage.nbytes()));
}

at::Tensor wide_like(const at::Tensor& tensor) {
  return at::empty(tensor.sizes(), tensor.is_complex() ? c10::kComplexDouble : c10::kDouble);
}

class TensorStepper final : public Stepper {
 public:
  void destroy() override { delete this; }
  Error error() override { return {error_class_, list_of(message_), take_refused_allocation()}; }

  // Each does what the Python recipe of its name does.
  bool open(Text target, Text device) override {
    return attempt([&] {
      if (string_of(target) == "functionalize") {
        functional::setFunctionalizationReapplyViewsTLS(true);
        keys_ = c10::DispatchKeySet(c10::DispatchKey::Functionalize);
      } else if (string_of(target) == "lazy") {
        torch::lazy::InitTorchScriptBackend();
        device_ = c10::Device(c10::kLazy, 0);
      } else if (device.size > 0) {
        home_ = device_ = at::empty({0}, at::TensorOptions(c10::Device(string_of(device)))).device();
      }
    });
  }

  Slot size() override { return static_cast<Slot>(tensors_.size()); }

  void truncate(Slot size) override {
    if (size >= this->size()) return;
    tensors_.resize(size);
    while (!watched_.empty() && watched_.back().first > size) watched_.pop_back();
    take_freed_damage();
  }

  int bind(Text name, Text overload, List<Text> params, bool is_factory, bool has_rule) override {
    const auto handle = c10::Dispatcher::singleton().findSchema({string_of(name), string_of(overload)});
    if (!handle) return -1;
    ops_.emplace_back(*handle, params, is_factory, has_rule);
    return static_cast<int>(ops_.size()) - 1;
  }

  bool call(int op, List<Value> values, int64_t& answer) override {
    host_copies_.clear();
    const c10::impl::IncludeDispatchKeyGuard guard(keys_);
    return attempt([&] { answer = ops_[op].call(values, device_, tensors_, stack_); });
  }

  bool predict(int op, List<Value> values) override {
    return attempt([&] {
      TORCH_CHECK_NOT_IMPLEMENTED(ops_[op].has_meta_kernel(), "it has no Meta kernel");
      Tensors metas;
      for (const at::Tensor& each : tensors_)
        metas.push_back(at::empty(each.sizes(), each.options().device(c10::kMeta)));
      ops_[op].call(values, c10::kMeta, metas, stack_);
      while (tensors_.size() < metas.size()) {
        const at::Tensor& result = metas[tensors_.size()];
        tensors_.push_back(at::empty(result.sizes(), result.options().device(home_)).zero_());
      }
    });
  }

  bool call_directly(Direct what, Slot slot, int64_t argument, int64_t& answer) override {
    return attempt([&] {
      const at::Tensor& self = tensors_.at(slot);
      switch (what) {
        case Direct::Numel: answer = self.numel(); break;
        case Direct::IsNonOverlappingAndDense: answer = self.is_non_overlapping_and_dense() ? 1 : 0; break;
        case Direct::SuggestMemoryFormat: answer = static_cast<int64_t>(self.suggest_memory_format()); break;
        case Direct::IsContiguous: answer = self.is_contiguous(static_cast<c10::MemoryFormat>(argument)) ? 1 : 0; break;
        case Direct::ResizeStorage: at::native::resize_bytes_cpu(self.storage().unsafeGetStorageImpl(), argument);
      }
    });
  }

  void set_tracer(Tracer* tracer) override {
    if (tracer == nullptr) return at::removeCallback(tracing.handle);
    tracing = {this, tracer, false,
               at::addThreadLocalCallback(at::RecordFunctionCallback(on_call, on_end).needsInputs(true))};
  }

  void set_conditions(uint64_t seed, uint8_t fill, int threads) override {
    at::Generator generator = at::detail::getDefaultCPUGenerator();
    generator.set_current_seed(seed);
    fill_fresh_blocks(fill);
    if (at::get_num_threads() != threads) at::set_num_threads(threads);
  }

  void use_pages(Pages* pages) override { take_memory_from(pages); }

  bool add_storage(List<uint8_t> bytes, bool resizable, int scalar_type) override {
    return add([&] {
      c10::Storage storage = cpu_storage(bytes, resizable);
      if (!home_.is_cpu()) storage = all_bytes_of(storage).to(home_).storage();
      return flat_tensor(storage, static_cast<c10::ScalarType>(scalar_type), 0);
    });
  }

  bool add_view(Slot over, const Tensor& layout, bool is_leaf) override {
    return add([&] {
      at::Tensor view = tensor_over(tensors_.at(over).storage(), layout);
      if (is_leaf && (view.is_floating_point() || view.is_complex())) view.set_requires_grad(true);
      return view;
    });
  }

  bool enter_target(Slot outside) override {
    return add([&] {
      const at::Tensor& input = tensors_.at(outside);
      if (device_.type() == c10::kLazy) return input.to(device_);
      return keys_.empty() ? input : functional::to_functional_tensor(input);
    });
  }

  bool leave_target(Slot inside) override {
    return add([&] {
      at::Tensor tensor = tensors_.at(inside);
      if (device_.type() == c10::kLazy) return tensor.cpu();
      if (!functional::isFunctionalTensor(tensor)) return tensor;
      functional::sync(tensor);
      return functional::from_functional_tensor(tensor);
    });
  }

  bool add_gradient(Slot result, Slot leaf, List<double> upstream, bool reversed) override {
    return add([&] {
      const at::Tensor& output = tensors_.at(result);
      const at::Tensor weights = wide_like(output);
      std::copy(upstream.begin(), upstream.end(), static_cast<double*>(weights.data_ptr()));
      std::vector<int64_t> strides = weights.strides().vec();
      for (size_t d = 0; reversed && d < strides.size(); ++d)
        strides[d] = d == 0 ? 1 : strides[d - 1] * std::max<int64_t>(weights.sizes()[d - 1], 1);
      const at::Tensor given = at::empty_strided(output.sizes(), strides, output.scalar_type()).copy_(weights);
      const at::Tensor found = torch::autograd::grad({output}, {tensors_.at(leaf)}, {given}, /*retain_graph=*/true)[0];
      return at::Tensor(wide_like(found).copy_(found));
    });
  }

  bool backward(Slot first_result, List<Slot> incoming, List<Slot> operands) override {
    return attempt([&] {
      Tensors outputs;
      Tensors given;
      Tensors leaves;
      for (size_t i = 0; i < incoming.size; ++i) {
        if (!tensors_.at(first_result + i).requires_grad()) continue;
        outputs.push_back(tensors_[first_result + i]);
        given.push_back(tensors_.at(incoming[i]));
      }
      TORCH_CHECK_NOT_IMPLEMENTED(!outputs.empty(), "no result has a gradient");
      for (const Slot slot : operands) {
        if (tensors_.at(slot).requires_grad()) leaves.push_back(tensors_[slot]);
      }
      const Tensors found = torch::autograd::grad(outputs, leaves, given, false, false, /*allow_unused=*/true);
      auto next = found.begin();
      for (const Slot slot : operands)
        keep_as_tensors(tensors_[slot].requires_grad() ? *next++ : at::Tensor(), tensors_);
    });
  }

  bool copy(Slot to, Slot from) override {
    return attempt([&] {
      if (!tensors_.at(to).is_same(tensors_.at(from))) tensors_[to].copy_(tensors_[from]);
    });
  }

  bool describe(Slot slot, bool watches, Tensor& description) override {
    return attempt([&] {
      description = description_of(tensors_.at(slot), numbers_);
      if (!watches) return;
      const c10::Storage& storage = tensors_[slot].storage();
      if (std::none_of(watched_.rbegin(), watched_.rend(), [&](const auto& held) {
            return held.second.unsafeGetStorageImpl() == storage.unsafeGetStorageImpl();
          }))
        watched_.emplace_back(size(), storage);
      description.has_stray_write = take_freed_damage() || guards_are_damaged(storage.data_ptr());
      if (storage.device().is_cpu() || storage.device().is_meta()) return;
      const c10::Storage& copy = host_copies_.emplace_back(all_bytes_of(storage).cpu().storage());
      description.bytes = {static_cast<const uint8_t*>(copy.data()), copy.nbytes()};
    });
  }

 private:
  // RecordFunction takes plain function pointers, so the tracing in progress has to be global.
  static inline struct {
    TensorStepper* stepper;
    Tracer* tracer;
    bool has_seen_outermost;
    at::CallbackHandle handle;
  } tracing{};

  static std::unique_ptr<at::ObserverContext> on_call(const at::RecordFunction& call) {
    const auto name = call.operator_name();
    const auto handle = c10::Dispatcher::singleton().findSchema(name.value_or(c10::OperatorName("", "")));
    if (!std::exchange(tracing.has_seen_outermost, true) || !handle) return nullptr;
    Tensors& tensors = tracing.stepper->tensors_;
    const size_t kept = tensors.size();
    std::deque<std::vector<Value>> lists;
    std::vector<Value> values;
    std::vector<Text> formals;
    for (const c10::IValue& input : call.inputs()) values.push_back(unbox(input, tensors, lists));
    for (const c10::Argument& formal : handle->schema().arguments()) formals.push_back(list_of(formal.name()));
    tracing.tracer->on_call(list_of(name->name), list_of(name->overload_name), list_of(formals), list_of(values));
    tensors.resize(kept);
    return nullptr;
  }

  static void on_end(const at::RecordFunction& call, at::ObserverContext* /*context*/) {
    if (std::uncaught_exceptions() > 0) tracing.tracer->on_throw(list_of(std::string_view(call.name())));
  }

  template <typename Step>
  bool attempt(Step step) {
    try {
      step();
      return true;
    } catch (const std::exception& error) {
      const auto* torch_error = dynamic_cast<const c10::Error*>(&error);
      error_class_ = class_of(error);
      message_ = torch_error != nullptr ? torch_error->msg().c_str() : error.what();
      return false;
    }
  }

  template <typename Make>
  bool add(Make make) {
    return attempt([&] { tensors_.push_back(make()); });
  }

  c10::Device home_ = c10::kCPU;    // of the declared storages
  c10::Device device_ = c10::kCPU;  // of the calls
  c10::DispatchKeySet keys_;        // in force during a call
  std::vector<BoxedOp> ops_;
  Tensors tensors_;
  torch::jit::Stack stack_;
  std::vector<std::pair<Slot, c10::Storage>> watched_;  // each with the number of tensors when it was first seen
  std::vector<c10::Storage> host_copies_;               // of storages on a device, since the last call
  std::vector<int64_t> numbers_;
  Error::Class error_class_ = Error::Class::Runtime;
  std::string message_;
};

}  // namespace

Stepper* new_stepper() { return new TensorStepper; }

}  // namespace stridefuzz::plugin
