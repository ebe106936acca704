// A target that runs a program one call at a time and lets itself be observed. It never judges.
#pragma once

#include "harness/oracle/executor.h"

namespace stridefuzz {

struct Reply {
  bool refused = false;
  int32_t result_count = 0;
  int64_t answer = 0;
  // It was refused memory beyond the budget. Another machine might have granted that, so there is no verdict.
  bool out_of_memory = false;
};

// In the twin, a user's reference answers for the op if both take the call. A stand-in is that reference alone, or else
// zeros as the op's fake kernel gives them.
enum class CallRole : uint8_t { Own, Twin, StandIn };

// For an op that has no rule.
struct CallConditions {
  uint64_t seed = 1;
  uint8_t fill = 0;  // if not 0, fresh memory holds this byte
  int threads = 1;
  CallRole role = CallRole::Own;
};

class Session {
 public:
  virtual ~Session() = default;
  virtual bool has(const Op& op) = 0;
  // Forgets all calls but the first `count`.
  virtual void rewind(size_t count) = 0;

  // Each of these three is the next call. A declaration is valid, and may be put off until something is asked. Only a
  // storage has bytes.
  virtual void declare(const Call& call, std::span<const uint8_t> bytes) = 0;
  virtual Reply run(const Call& call) = 0;
  virtual void skip() = 0;

  // Runs the backward pass of the call at `forward`, with one incoming gradient for each of its results. The results
  // of this step are the gradients of `operands`, absent for those that have none.
  virtual Reply backward(int32_t forward, std::span<const Ref> incoming, std::span<const Ref> operands) = 0;

  // For the calls of this program.
  virtual void follow_settings(const Program& /*program*/) {}

  // For the next call.
  virtual void set_conditions(CallConditions conditions) = 0;

  // The last one.
  virtual const Raised& refusal() = 0;
  // Where each question is a round trip, these then need only one.
  virtual void will_observe(std::span<const Ref> /*refs*/) {}
  // With the session's own names for the tensor and its storage. The bytes last until the next call.
  virtual void observe(Ref ref, TensorState& tensor) = 0;

  // False if a question costs this session no round trip. Otherwise the next program is only written down, with `plan`
  // in the place of `run`, and runs with the other plans, ahead of its check.
  virtual bool begin_plan() { return false; }
  virtual void plan(const Call& /*call*/, bool /*is_invalid*/) {}
  virtual void run_plans(Monitor& /*monitor*/) {}
  // The next program is that of this plan, and gets its answers from the plan's trace.
  virtual void replay(size_t /*plan*/) {}

  // Whether floating inputs declared from now on are leaves that require a gradient.
  virtual void track_gradients(bool tracks) = 0;
  // The gradient of `leaf` for this gradient of `result`, or nothing if it is refused. Both are in row-major order,
  // with two numbers for a complex element. With `reversed`, the upstream tensor has its strides in reverse order.
  virtual std::optional<std::vector<double>> gradient(Ref result, Ref leaf, std::span<const double> upstream,
                                                      bool reversed) = 0;

  // Runs the next call, and reports each call that its kernel makes in turn, as a program of its own, just before
  // that one starts.
  virtual void trace(const Call& /*call*/, const std::function<void(const Program&)>& /*report*/) {}
};

// Starts a session of eager, in the target's own PyTorch.
using StartEager = std::function<std::unique_ptr<Session>()>;

// Most programs need none, so it is started at its first use.
class LazySession {
 public:
  explicit LazySession(StartEager start) : start_(std::move(start)) {}

  Session& operator*() {
    if (!session_) session_ = start_();
    return *session_;
  }

 private:
  StartEager start_;
  std::unique_ptr<Session> session_;
};

}  // namespace stridefuzz
