// Runs whole programs in this process's libtorch: as they are, functionalized, or on lazy tensors.
#include "harness/program/python_spelling.h"
#include "harness/worker/libtorch.h"
#include "harness/worker/plugin_calls.h"

namespace stridefuzz {
namespace {

class LibtorchRunner final : public Runner {
 public:
  LibtorchRunner(std::string_view target, Budget budget, uint8_t fill) : calls_(target, "", budget, fill) {}

  bool has(const Op& op) override { return calls_.has(op); }

  std::vector<std::vector<Snapshot>> run(std::span<const Task> tasks, const Begins& begins) override {
    std::vector<std::vector<Snapshot>> all;
    for (const Task& task : tasks) {
      if (begins) begins(std::array{all.size()});
      Snapshot& snapshot = all.emplace_back(1).front();
      shown_.clear();
      calls_->set_conditions(task.seed, 0, task.turns.front().program.threads);
      if (!run_turn(task.turns.front()) || !take(snapshot)) {
        snapshot = {};
        calls_.read_error(snapshot.refusal.emplace());
      }
      calls_.rewind(0);
      calls_->truncate(0);
    }
    return all;
  }

 private:
  plugin::Slot last_slot() const { return calls_->size() - 1; }

  bool declare(const TensorState& declared, bool is_input) {
    const StorageState& storage = declared.storage;
    if (!is_input && !calls_.add_storage(storage.bytes, storage.resizable, DType::UInt8)) return false;
    if (!calls_.add_view(is_input ? shown_[storage.name] : last_slot(), declared, false)) return false;
    shown_.push_back(last_slot());
    calls_.begin_step();
    return !is_input || calls_->enter_target(shown_.back());
  }

  // Says whether nothing was raised.
  bool run_turn(const Turn& turn) {
    const Program& program = turn.program;
    std::vector<std::pair<plugin::Slot, plugin::Slot>> inputs;  // outside and inside
    for (const Call& call : program.calls) {
      int64_t answer = 0;
      if (!call.op->is_declaration()) calls_.begin_step();
      if (!(call.op->is_declaration() ? declare(turn.declared.tensors[shown_.size()], call.op == &input_op())
                                      : calls_.call(call, answer)))
        return false;
      if (call.op == &input_op()) inputs.emplace_back(shown_.back(), last_slot());
    }
    Refs returned = program.returned;
    for (int32_t i = 0; returns_last_results(program) && i < calls_.result_count(); ++i)
      returned.push_back({static_cast<int32_t>(program.calls.size() - 1), i});
    for (const Ref ref : returned) {
      if (!calls_->leave_target(calls_.slot_of(ref))) return false;
      shown_.push_back(last_slot());
    }
    return std::ranges::all_of(inputs, [&](const auto& input) {
      return calls_->leave_target(input.second) && calls_->copy(input.first, last_slot());
    });
  }

  // The tensors go when the next task starts, so the snapshot gets copies of their bytes.
  bool take(Snapshot& snapshot) {
    for (const plugin::Slot slot : shown_) {
      if (!calls_.describe(slot, false, snapshot.tensors.emplace_back())) return false;
      StorageState& storage = snapshot.tensors.back().storage;
      storage.own({storage.bytes.begin(), storage.bytes.end()});
    }
    return true;
  }

  PluginCalls calls_;
  std::vector<plugin::Slot> shown_;
};

}  // namespace

std::unique_ptr<Runner> make_libtorch_runner(std::string_view target, Budget budget, uint8_t fill) {
  return std::make_unique<LibtorchRunner>(target, budget, fill);
}

}  // namespace stridefuzz
