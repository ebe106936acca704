// Eager's part in judging a whole program that has calls without a rule. It checks them one by one, and then runs the
// function for the values that the reference cannot compute.
#pragma once

#include "harness/oracle/staging.h"
#include "harness/oracle/stepwise.h"

namespace stridefuzz {

class EagerSide {
 public:
  EagerSide(StartEager start_session, StartEagerRunner start_runner, Budget budget)
      : start_session_(std::move(start_session)), start_runner_(std::move(start_runner)), budget_(budget) {}

  // Leaves out the calls that eager skips or gets wrong, and gives the others their results. The verdict gets those
  // too, and the words in which a call was refused.
  void check(Staged& staged, const Contract& contract, Monitor& monitor, Verdict& verdict);

  // Runs the program as one function, on any declarations.
  Perform function_of(const Program& program, const Contract& contract, Monitor& monitor);

 private:
  StartEager start_session_;
  StartEagerRunner start_runner_;
  Budget budget_;
  std::optional<StepwiseExecutor> stepwise_;
  std::unique_ptr<Runner> runner_;
};

}  // namespace stridefuzz
