// On loading, wraps the CPU kernel of the fault that STRIDEFUZZ_FAULT names. With "list", prints them all.
#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/library.h>

#include <cstdio>
#include <cstdlib>
#include <iostream>

#include "bench/faults/fault.h"

namespace stridefuzz {
namespace {

class FaultyKernel final : public c10::OperatorKernel {
 public:
  FaultyKernel(const Fault& fault, c10::SafeKernelFunction real) : fault_(fault), real_(std::move(real)) {}

  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet keys, torch::jit::Stack* stack) {
    const size_t count = op.schema().arguments().size();
    Intercepted call{torch::jit::pop(*stack, count), {}};
    call.real = [&] {
      torch::jit::Stack own = call.args;
      real_.callBoxed(op, keys, &own);
      return own.at(0);
    };
    stack->push_back(fault_.when(call) ? fault_.misdeed(call) : call.real());
  }

 private:
  const Fault& fault_;
  c10::SafeKernelFunction real_;
};

void plant(const Fault& fault, torch::Library& library) {
  const std::string name(fault.op);
  const std::string base = name.substr(0, name.find('.'));
  const c10::OperatorHandle op = c10::Dispatcher::singleton().findSchemaOrThrow(
      ("aten::" + base).c_str(), name.substr(std::min(base.size() + 1, name.size())).c_str());
  auto kernel = std::make_unique<FaultyKernel>(fault, op.getComputedKernelForDispatchKey(c10::DispatchKey::CPU));
  library.impl(name.c_str(), torch::CppFunction::makeFromBoxedFunctor(std::move(kernel)));
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, CPU, library) {
  const char* variable = std::getenv("STRIDEFUZZ_FAULT");
  const std::string_view chosen = variable != nullptr ? variable : "";
  for (const Fault& fault : planted_faults()) {
    if (chosen == "list") std::cout << fault.name << " " << fault.op << "\n";
    if (chosen == fault.name) return plant(fault, library);
  }
  if (chosen == "list") return;
  std::fprintf(stderr, "STRIDEFUZZ_FAULT names no planted fault\n");
  std::abort();
}

}  // namespace stridefuzz
