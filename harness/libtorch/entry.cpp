// What concerns libtorch in the process as a whole. The plug-in is C++17, and compiles against every PyTorch from 2.1.
#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <c10/util/Logging.h>
#include <torch/version.h>

#include <sstream>

#include "harness/libtorch/guarded_memory.h"
#include "harness/libtorch/stepper.h"

namespace stridefuzz::plugin {
namespace {

struct SilentWarnings final : c10::WarningHandler {
  void process(const c10::Warning& /*warning*/) override {}
};

void set_up_process() {
  static SilentWarnings silent;
  c10::WarningUtils::set_warning_handler(&silent);
  // Collecting a backtrace is most of what a refusal costs.
#if TORCH_VERSION_MAJOR > 2 || TORCH_VERSION_MINOR >= 4
  c10::SetStackTraceFetcher([] {
    static const c10::Backtrace none = std::make_shared<c10::PrecomputedLazyValue<std::string>>("");
    return none;
  });
#else
  c10::SetStackTraceFetcher([] { return std::string(); });
#endif
  at::globalContext().setCheckSparseTensorInvariants(true);  // a result is made dense, which trusts its indices
  at::set_num_threads(1);
}

// It changes when a library registers one.
size_t digest_of_cpu_kernels(const c10::OperatorHandle& op) {
  std::istringstream lines(op.dumpState());
  std::string kernels;
  for (std::string line; std::getline(lines, line);) {
    for (const char* key : {"CPU", "Composite", "Autograd[", "AutogradCPU"}) {
      if (line.rfind(key, 0) == 0) kernels += line;
    }
  }
  return std::hash<std::string>{}(kernels);
}

class LoadedLibtorch final : public Libtorch {
 public:
  Text version() override { return {TORCH_VERSION, sizeof TORCH_VERSION - 1}; }

  Text list_ops() override {
    listing_.clear();
    for (const c10::OperatorName& name : c10::Dispatcher::singleton().getAllOpNames()) {
      const auto handle = c10::Dispatcher::singleton().findSchema(name);
      if (!handle) continue;
      listing_ += c10::toString(handle->schema());
      for (const auto& [tag, word] : {
               std::pair{at::Tag::view_copy, "\tview_copy"},
               {at::Tag::core, "\tcore"},
               {at::Tag::pointwise, "\tpointwise"},
               {at::Tag::inplace_view, "\tinplace_view"},
               {at::Tag::dynamic_output_shape, "\tdynamic_output_shape"},
               {at::Tag::nondeterministic_seeded, "\tnondeterministic_seeded"},
#if TORCH_VERSION_MAJOR > 2 || TORCH_VERSION_MINOR >= 8
               {at::Tag::maybe_aliasing_or_mutating, "\tmaybe_aliasing_or_mutating"},
               {at::Tag::needs_contiguous_strides, "\tneeds_contiguous_strides"},
               {at::Tag::needs_exact_strides, "\tneeds_exact_strides"},
#endif
#if TORCH_VERSION_MAJOR > 2 || TORCH_VERSION_MINOR >= 14
               {at::Tag::reduction, "\treduction"},
#endif
           }) {
        if (handle->hasTag(tag)) listing_ += word;
      }
      if (handle->hasKernelForDispatchKey(c10::DispatchKey::CompositeImplicitAutograd)) listing_ += "\tcomposite";
      listing_ += "\tkernels " + std::to_string(digest_of_cpu_kernels(*handle)) + '\n';
    }
    return list_of(listing_);
  }

  Stepper* make_stepper(size_t most_block_bytes, uint8_t fill) override {
    if (most_block_bytes > 0) install_guarded_allocator(most_block_bytes, fill);
    [[maybe_unused]] static const bool ready = (set_up_process(), true);
    return new_stepper();
  }

 private:
  std::string listing_;
};

}  // namespace
}  // namespace stridefuzz::plugin

stridefuzz::plugin::Libtorch* stridefuzz_libtorch() {
  static stridefuzz::plugin::LoadedLibtorch libtorch;
  return &libtorch;
}
