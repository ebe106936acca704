// Judges a call of an op that has no rule, by its plain twin: the same call on fresh contiguous copies.
#pragma once

#include "harness/oracle/calling.h"
#include "harness/oracle/reruns.h"
#include "harness/trace/expected_call.h"

namespace stridefuzz {

inline constexpr std::string_view kRefusesTwin = "the target refuses the plain twin too";

// The plain twin of the last call, which serves again for other layouts of the same elements.
struct LastTwin {
  Snapshot operands;
  int threads = 0;  // none has run
  Snapshot after;
};

class TwinCheck {
 public:
  // `eager` makes the twin's calls. It runs the twin now, and for a contract other than eager's the real call too.
  // `last` is of a call with the same arguments, and is brought up to date.
  TwinCheck(const Call& call, Snapshot before, Perform eager, const Contract& contract, int threads, Monitor& monitor,
            LastTwin* last = nullptr, bool has_plain_values = false);

  // Why the call is skipped, if it is.
  std::string_view excuse() const { return excuse_; }
  const Snapshot& before() const { return before_; }
  const Snapshot& right() const { return right_; }
  CallConditions conditions() const { return conditions_; }

  // The operands are contiguous already. A crash in the call is then one that the twin escaped by chance.
  bool is_its_own_twin() const;

  // The reason for the excuse, in the words in which the twin was refused if it was.
  std::string explanation() const { return right_.refusal ? right_.refusal->message : std::string(excuse_); }
  EagersResults results_of(const Snapshot& on_eager, size_t position) const;

  // Values that are right though not equal are told to the monitor. It may find an excuse to skip the call. `again`
  // makes the call on the side that is judged.
  Divergences judge(const Snapshot& seen, const Perform& again);

 private:
  Snapshot on_eager(const Snapshot& operands, CallConditions conditions) const;
  std::string_view find_right(LastTwin* last);
  Divergences compare_with(const Snapshot& right, const Snapshot& seen, const Contract& contract, const Perform& again);
  Divergences compare_outputs(const Snapshot& expected, const Snapshot& right, const Snapshot& seen,
                              const Contract& contract, const Perform& again) const;
  OnPlainValues check_on_plain_values(const Contract& contract, const Perform& again) const;
  bool refuses_only_emptiness() const;
  bool reads_beyond_operands();
  std::vector<ElementAt> unwritten_in_twin() const;
  CallConditions twins_conditions() const;

  Call call_;
  const Op& op_;
  Snapshot before_;
  Perform eager_;
  Contract contract_;
  CallConditions conditions_;
  CallRole twins_role_ = CallRole::Twin;
  Monitor& monitor_;
  bool has_plain_values_;
  Snapshot plain_;  // the twin's operands
  Snapshot twin_;
  Snapshot right_;
  std::optional<bool> reads_beyond_;
  std::string_view excuse_;
};

}  // namespace stridefuzz
