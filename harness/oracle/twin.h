// Judges a call of an op that has no rule, by its plain twin: the same call on fresh contiguous copies.
#pragma once

#include "harness/oracle/session.h"
#include "harness/trace/compare_calls.h"

namespace stridefuzz {

inline constexpr std::string_view kFollowsUnruled =
    "follows an op without a rule, whose results this target does not show";
inline constexpr std::string_view kRefusesTwin = "the target refuses the plain twin too";

// Makes one call afresh on these operands.
using Perform = std::function<CallState(const CallState& before, CallConditions)>;

// Each declares the operands in a session, which forgets all its calls but the first `kept`. The second also runs the
// backward pass: the operands beyond the call's own are the incoming gradients, and the first `leaves` floating ones
// require a gradient.
CallState call_on(Session& session, const Call& call, const CallState& before, CallConditions conditions, Budget budget,
                  size_t kept = 0);
CallState gradients_on(Session& session, const Call& call, const CallState& before, size_t leaves,
                       CallConditions conditions, Budget budget);

// Right after the session has run the call as its step `position`.
CallState state_after(Session& session, const Call& call, int32_t position, const Reply& reply, Budget budget);

// Tells the monitor why values are right that are not equal, if there are any.
void count_excuse(const ValueVerdict& verdict, Monitor& monitor);

// For a run on plain values, which is part of another call's check and is not counted.
class UncountedMonitor final : public Monitor {
 public:
  explicit UncountedMonitor(Monitor& outer) : outer_(outer) {}
  void enters_twin(bool enters) override { outer_.enters_twin(enters); }
  bool is_in_batch() const override { return outer_.is_in_batch(); }

 private:
  Monitor& outer_;
};

OnPlainValues outcome_on_plain_values(bool is_compared, const Divergences& divergences);

// How the side that is judged runs again, when its values are not close to the right ones.
struct Rerun {
  Perform call;  // null if that would cost a compile
  // Judges the same layouts on plain values. Null if these are plain values.
  std::function<OnPlainValues()> on_plain_values;
};

class TwinCheck {
 public:
  // `eager` makes the twin's calls. It runs the twin now, and for a contract other than eager's the real call too.
  TwinCheck(const Call& call, CallState before, Perform eager, const Contract& contract, int threads, Monitor& monitor,
            bool has_plain_values = false);

  // Why the call is skipped, if it is.
  std::string_view excuse() const { return excuse_; }
  const CallState& before() const { return before_; }
  const CallState& right() const { return right_; }
  CallConditions conditions() const { return conditions_; }

  // Then a death in the call is one that the twin escaped by chance.
  bool is_its_own_twin() const;

  // Gives the verdict the outputs' shapes, or the words in which the twin was refused.
  void describe(Verdict& verdict) const;

  // Values that are right though not equal are told to the monitor. It may find an excuse to skip the call.
  Divergences judge(const CallState& seen, const Rerun& rerun);
  // For a side on which `call` makes the call on any operands.
  Rerun rerun_by(const Perform& call, const Contract& contract) const;

 private:
  CallState on_eager(const CallState& operands, CallConditions conditions) const;
  std::string_view find_right();
  Divergences compare_with(const CallState& right, const CallState& seen, const Contract& contract, const Rerun& rerun);
  Divergences compare_outputs(const CallState& right, const CallState& seen, const Rerun& rerun) const;
  OutputValues values_under(const Variation& variation, const Perform& perform, const CallState& operands,
                            CallConditions conditions) const;
  bool reads_beyond_operands();
  std::vector<ElementAt> unwritten_in_twin() const;
  CallConditions twins_conditions() const;

  Call call_;
  const Op& op_;
  CallState before_;
  Perform eager_;
  Contract contract_;
  CallConditions conditions_;
  Monitor& monitor_;
  bool has_plain_values_;
  CallState plain_;  // the twin's operands
  CallState twin_;
  CallState right_;
  std::optional<bool> reads_beyond_;
  std::string_view excuse_;
};

}  // namespace stridefuzz
