// Runs programs in this process's libtorch, one call at a time.
#include "harness/os/guard_pages.h"
#include "harness/program/op_table.h"
#include "harness/worker/libtorch.h"
#include "harness/worker/plugin_calls.h"

namespace stridefuzz {
namespace {

class PagesForPlugin final : public plugin::Pages {
 public:
  void* take(size_t size, size_t alignment, uint8_t fill) override { return guard_pages().take(size, alignment, fill); }
  bool give_back(void* data) override { return guard_pages().give_back(data); }
  bool take_damage() override { return guard_pages().take_damage(); }
};

class LibtorchSession final : public Session {
 public:
  LibtorchSession(std::string_view device, std::optional<Budget> budget, uint8_t fill)
      : calls_("eager", device, budget, fill) {}

  bool has(const Op& op) override { return calls_.has(op); }
  void rewind(size_t count) override { calls_.rewind(count); }

  void declare(const Call& call, std::span<const uint8_t> bytes) override {
    skip();
    if (call.op == &storage_op())
      return insist(calls_.add_storage(bytes, std::get<bool>(call.args[StorageArg::kResizable]),
                                       std::get<DType>(call.args[StorageArg::kDType])));
    if (reply(declare_input(call)).refused) throw TargetError("the target cannot make an input: " + raised_.message);
  }

  Reply run(const Call& call) override {
    skip();
    int64_t answer = 0;
    const bool succeeded = std::exchange(is_stand_in_, false) ? calls_.predict(call) : calls_.call(call, answer);
    const Reply given = reply(succeeded, answer);
    if (given.refused && raised_.error == ErrorClass::NotImplemented && is_custom(*call.op)) excuse_gap_in_aten(call);
    return given;
  }

  void skip() override { calls_.begin_step(); }
  const Raised& refusal() override { return raised_; }
  void observe(Ref ref, TensorState& state) override { insist(calls_.describe(calls_.slot_of(ref), true, state)); }
  void track_gradients(bool tracks) override { tracks_gradients_ = tracks; }

  // PyTorch's own ops get the memory that they get in the baseline.
  void follow_settings(const Program& program) override {
    static PagesForPlugin pages;
    const bool is_users = std::ranges::any_of(program.calls, [](const Call& call) { return is_custom(*call.op); });
    calls_->use_pages(is_users ? &pages : nullptr);
  }

  void set_conditions(CallConditions conditions) override {
    is_stand_in_ = conditions.role == CallRole::StandIn;
    calls_->set_conditions(conditions.seed, conditions.fill, conditions.threads);
  }

  Reply backward(int32_t forward, std::span<const Ref> incoming, std::span<const Ref> operands) override {
    skip();
    return reply(calls_->backward(calls_.slot_of({forward, 0}), plugin::list_of(slots_of(incoming)),
                                  plugin::list_of(slots_of(operands))));
  }

  std::optional<std::vector<double>> gradient(Ref result, Ref leaf, std::span<const double> upstream,
                                              bool reversed) override {
    const plugin::Slot slot = calls_->size();
    if (!calls_->add_gradient(calls_.slot_of(result), calls_.slot_of(leaf), plugin::list_of(upstream), reversed)) {
      calls_.read_error(raised_);
      return std::nullopt;
    }
    insist(calls_.describe(slot, false, seen_));
    std::vector<double> numbers(seen_.storage.bytes.size() / sizeof(double));
    std::ranges::copy(seen_.storage.bytes, reinterpret_cast<uint8_t*>(numbers.data()));
    calls_->truncate(slot);
    return numbers;
  }

  void trace(const Call& call, const std::function<void(const Program&)>& report) override {
    calls_.trace([&] { run(call); }, report);
  }

 private:
  Reply reply(bool succeeded, int64_t answer = 0) {
    if (succeeded) return {.result_count = calls_.result_count(), .answer = answer};
    return {.refused = true, .out_of_memory = calls_.read_error(raised_)};
  }

  // A user's op is not to blame where it calls an op of ATen that takes a dtype only in some layouts.
  void excuse_gap_in_aten(const Call& call) {
    int64_t answer = 0;
    const std::string op = calls_.atens_op_that_throws([&] { calls_.call(call, answer); });
    if (!op.empty()) raised_.declared = "it calls " + op + ", which PyTorch does not implement for these operands";
  }

  // An error here is no refusal of a call, so it ends the process as a crash would.
  void insist(bool succeeded) {
    if (succeeded) return;
    calls_.read_error(raised_);
    throw std::runtime_error(raised_.message);
  }

  std::vector<plugin::Slot> slots_of(std::span<const Ref> refs) const {
    std::vector<plugin::Slot> slots;
    for (const Ref ref : refs) slots.push_back(calls_.slot_of(ref));
    return slots;
  }

  bool declare_input(const Call& call) {
    const plugin::Slot over = calls_.slot_of(std::get<Ref>(call.args[InputArg::kStorage]));
    const auto* dtype = std::get_if<DType>(&call.args[InputArg::kDType]);
    if (dtype == nullptr && !calls_.describe(over, false, seen_)) return false;
    return calls_.add_view(over,
                           {input_layout(call), dtype != nullptr ? *dtype : seen_.dtype,
                            std::get<bool>(call.args[InputArg::kConj]), std::get<bool>(call.args[InputArg::kNeg])},
                           tracks_gradients_);
  }

  PluginCalls calls_;
  Raised raised_;
  TensorState seen_;
  bool tracks_gradients_ = false;
  bool is_stand_in_ = false;  // in the next call
};

}  // namespace

std::unique_ptr<Session> make_libtorch_session(std::optional<Budget> budget, const std::string& device, uint8_t fill) {
  return std::make_unique<LibtorchSession>(device, budget, fill);
}

}  // namespace stridefuzz
