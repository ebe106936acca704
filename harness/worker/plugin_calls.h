// Hands calls to the plug-in for libtorch, and reads what it gives back.
#pragma once

#include <deque>

#include "harness/trace/snapshot.h"
#include "harness/worker/plugin.h"

namespace stridefuzz {

class PluginCalls {
 public:
  // Throws a TargetError if libtorch has no such device.
  PluginCalls(std::string_view target, std::string_view device, std::optional<Budget> budget, uint8_t fill);
  PluginCalls(const PluginCalls&) = delete;
  PluginCalls& operator=(const PluginCalls&) = delete;
  ~PluginCalls() { stepper_->destroy(); }

  plugin::Stepper* operator->() const { return stepper_; }

  bool has(const Op& op);

  // Forgets all steps but the first `count`.
  void rewind(size_t count);
  // The tensors that the plug-in keeps from now on are this step's.
  void begin_step() { first_slots_.push_back(stepper_->size()); }
  plugin::Slot slot_of(Ref ref) const { return first_slots_[ref.call] + ref.result; }
  int32_t result_count() const { return static_cast<int32_t>(stepper_->size() - first_slots_.back()); }

  // Whatever gives false has raised an error.
  bool call(const Call& call, int64_t& answer);
  bool predict(const Call& call);
  bool add_storage(std::span<const uint8_t> bytes, bool resizable, DType dtype);
  bool add_view(plugin::Slot over, const TensorState& layout, bool is_leaf);
  bool describe(plugin::Slot slot, bool watches, TensorState& state);

  // Reuses the strings of `raised`, since refusals are frequent. Says whether memory was refused.
  bool read_error(Raised& raised);

  // Reports each call that a kernel makes meanwhile as a program of its own, if its op has a rule.
  void trace(const std::function<void()>& body, const std::function<void(const Program&)>& report);
  // Of those that the body calls; empty if none does.
  std::string atens_op_that_throws(const std::function<void()>& body);

 private:
  int number_of(const Op& op);
  plugin::Value value_of(const Arg& arg);
  plugin::List<plugin::Value> values_of(const Call& call);

  plugin::Stepper* stepper_;
  std::vector<std::optional<int>> numbers_;  // by op
  std::vector<plugin::Slot> first_slots_;    // by step
  std::vector<plugin::Value> values_;
  std::deque<std::vector<plugin::Value>> lists_;
};

// For the ops that the dispatcher cannot call: the declarations, resize_storage, and most queries.
bool is_called_directly(const Op& op);

}  // namespace stridefuzz
