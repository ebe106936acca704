// The further runs that the comparison of values asks for, of a call or of a whole program.
#pragma once

#include "harness/oracle/session.h"
#include "harness/trace/compare_outputs.h"
#include "harness/trace/operands.h"

namespace stridefuzz {

// Runs afresh on these operands.
using Perform = std::function<Snapshot(const Snapshot& operands, CallConditions)>;

// One side of a comparison.
struct Runs {
  Perform perform;
  Snapshot operands;
  CallConditions conditions;
  const Call* plain_call = nullptr;  // if the side is the forward pass of one call on contiguous operands
};

// `right` is a run of the trusted side, which tells what the outputs are like.
Vary vary(Runs runs, const Snapshot& right, const Outputs& outputs);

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

}  // namespace stridefuzz
