// Between the harness's values and the dispatcher's.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

#include <deque>
#include <optional>

#include "harness/worker/plugin.h"

namespace stridefuzz::plugin {

using Tensors = std::vector<at::Tensor>;

inline std::string string_of(Text text) { return {text.begin(), text.end()}; }

// An op that is bound by name to the dispatcher.
class BoxedOp {
 public:
  BoxedOp(c10::OperatorHandle handle, List<Text> params, bool is_factory, bool has_rule);

  // Adds the results to `tensors`. A query gives its answer.
  int64_t call(List<Value> values, c10::Device device, Tensors& tensors, torch::jit::Stack& stack) const;
  bool has_meta_kernel() const { return handle_.hasKernelForDispatchKey(c10::DispatchKey::Meta); }

 private:
  static constexpr int kDefault = -1;

  c10::OperatorHandle handle_;
  std::vector<int> params_;  // for each argument of the schema, the parameter of that name, or kDefault
  bool is_factory_;
  bool has_rule_;
};

// For an op that has no rule: adds each leaf of the value, as a strided tensor of a dtype that is modelled.
void keep_as_tensors(const c10::IValue& value, Tensors& tensors);

// Adds the value's tensors to `tensors`, and the items of its lists to `lists`.
Value unbox(const c10::IValue& value, Tensors& tensors, std::deque<std::vector<Value>>& lists);

}  // namespace stridefuzz::plugin
