// Judges a target that can be observed after every call.
#pragma once

#include <memory>

#include "harness/compare/comparison.h"
#include "harness/targets/session.h"

namespace stridefuzz {

class LockstepJudge final : public Judge {
 public:
  LockstepJudge(std::unique_ptr<Session> session, Budget budget, Contract contract = {})
      : session_(std::move(session)), reference_(budget), contract_(contract) {}

  Verdict check(const Program& program, Watcher& watcher) override;
  void trace(const Program& program, const std::function<void(const Program&)>& report) override;

  // As they are after a check.
  Session& session() { return *session_; }
  const Interpreter& reference() const { return reference_; }

 private:
  // After a call: go on, or stop because the two sides no longer hold the same state.
  enum class Next : uint8_t { Continue, Stop };

  Verdict run(const Program& program, Watcher& watcher, bool compare_everything);
  size_t rewind_to_shared_start(const Program& program);
  void declare(const Call& call);
  std::string_view excuse_for(const Call& call, const Outcome& outcome, Watcher& watcher);
  Next step(const Call& call, Watcher& watcher);
  Next compare_accepted(const Call& call, const Outcome& outcome, const Reply& reply);
  Next compare_refused(const Call& call, const Outcome& outcome, const Reply& reply);
  void compare_operands(const Call& call, bool except_written);
  void compare_all_tensors();

  std::unique_ptr<Session> session_;
  Interpreter reference_;
  Contract contract_;
  Comparison comparison_{reference_, *session_, contract_};
  // The declarations at the start of the last program, if nothing has changed them. A sweep repeats them often.
  std::vector<Call> reusable_;
  size_t reusable_count_ = 0;
  bool half_done_ = false;
};

}  // namespace stridefuzz
