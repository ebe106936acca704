// Runs whole programs in the linked libtorch: functionalized, or on lazy tensors.
#include <ATen/FunctionalTensorWrapper.h>
#include <torch/csrc/lazy/ts_backend/ts_backend_impl.h>

#include <utility>

#include "harness/targets/libtorch/caller.h"
#include "harness/targets/libtorch/libtorch.h"
#include "harness/targets/libtorch/tensors.h"

namespace stridefuzz {
namespace {

namespace functional = at::functionalization::impl;

// How tensors get into a target and back. Each does what the Python recipe of its name does.
struct Passage {
  c10::Device device;
  at::Tensor (*enter)(const at::Tensor&);
  at::Tensor (*leave)(const at::Tensor&);
  c10::DispatchKeySet keys;  // in force while the program runs
};

at::Tensor unwrapped(const at::Tensor& tensor) {
  if (!functional::isFunctionalTensor(tensor)) return tensor;
  functional::sync(tensor);
  return functional::from_functional_tensor(tensor);
}

Passage passage_for(std::string_view target) {
  if (target == "functionalize") {
    functional::setFunctionalizationReapplyViewsTLS(true);
    return {c10::kCPU, [](const at::Tensor& input) { return functional::to_functional_tensor(input); }, unwrapped,
            c10::DispatchKeySet(c10::DispatchKey::Functionalize)};
  }
  torch::lazy::InitTorchScriptBackend();
  return {c10::Device(c10::kLazy, 0),
          [](const at::Tensor& input) { return input.to(c10::Device(c10::kLazy, 0)); },
          [](const at::Tensor& tensor) { return tensor.cpu(); },
          {}};
}

Snapshot snapshot_of(const std::vector<at::Tensor>& tensors) {
  Snapshot snapshot;
  std::vector<const c10::StorageImpl*> storages;
  for (const at::Tensor& tensor : tensors) {
    const c10::StorageImpl* storage = tensor.storage().unsafeGetStorageImpl();
    Observed& observed = snapshot.tensors.emplace_back();
    describe(tensor, observed);
    observed.storage = static_cast<int>(std::find(storages.begin(), storages.end(), storage) - storages.begin());
    if (std::cmp_less(observed.storage, storages.size())) continue;
    storages.push_back(storage);
    const auto* first = static_cast<const uint8_t*>(storage->data());
    snapshot.storages.push_back(
        {static_cast<int64_t>(storage->nbytes()), {first, first + (first != nullptr ? storage->nbytes() : 0)}});
  }
  return snapshot;
}

class LibtorchRunner final : public Runner {
 public:
  explicit LibtorchRunner(Passage passage) : passage_(passage), caller_(passage.device) {}

  bool has(const Op& op) override { return caller_.has(op); }

  std::vector<std::vector<Snapshot>> run(std::span<const Task> tasks) override {
    std::vector<std::vector<Snapshot>> all;
    for (const Task& task : tasks) {
      Snapshot& snapshot = all.emplace_back(1).front();
      try {
        snapshot = run_turn(task.turns.front());
      } catch (const std::exception& error) {
        describe(error, snapshot.refusal.emplace());
        snapshot.refusal->origin = first_words(snapshot.refusal->message);
      }
      caller_.rewind(0);
    }
    return all;
  }

 private:
  Snapshot run_turn(const Turn& turn) {
    std::vector<at::Tensor> shown;
    std::vector<std::pair<at::Tensor, at::Tensor>> inputs;  // outside and inside
    for (const Call& call : turn.program.calls) {
      caller_.begin_step();
      if (!call.op->is_declaration()) {
        const c10::impl::IncludeDispatchKeyGuard guard(passage_.keys);
        caller_.call(call);
        continue;
      }
      const Declared& declared = turn.declared[shown.size()];
      shown.push_back(tensor_over(declared.is_input ? shown[declared.layout.storage].storage()
                                                    : cpu_storage(declared.bytes, declared.resizable),
                                  declared.layout));
      if (declared.is_input) caller_.keep(inputs.emplace_back(shown.back(), passage_.enter(shown.back())).second);
    }
    for (const Ref ref : turn.program.returned) shown.push_back(passage_.leave(caller_.tensor(ref)));
    for (auto& [outside, inside] : inputs) {
      if (const at::Tensor now = passage_.leave(inside); !now.is_same(outside)) outside.copy_(now);
    }
    return snapshot_of(shown);
  }

  Passage passage_;
  Caller caller_;
};

}  // namespace

std::unique_ptr<Runner> make_libtorch_runner(std::string_view target, Budget budget) {
  set_up_libtorch(budget);
  return std::make_unique<LibtorchRunner>(passage_for(target));
}

}  // namespace stridefuzz
