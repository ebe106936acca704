// What the end of a program must show: its declarations, and what it returns.
#pragma once

#include "harness/trace/compare_outputs.h"

namespace stridefuzz {

// In the order of a runner's snapshot, each with a site that does not depend on how inputs are handed over.
std::vector<std::pair<Ref, Site>> shown_tensors(const Program& program, int64_t turn);

// Gives a runner's snapshot the sites and the names by which it is compared.
void prepare_for_comparison(Snapshot& observed, const Program& program, int64_t turn);

struct EndState {
  Snapshot expected;
  // The tensors whose values come from a call without a rule, so that eager's run has to tell them.
  Outputs outputs;
  std::vector<bool> is_free;  // by output: PyTorch does not promise those values
  bool has_invalid_bools = false;
};

// It points into `reference`, which it runs. A program with calls that have no rule must bring their results, and
// `on_eager` is its end there.
EndState end_state_of(const Program& program, int64_t turn, const Snapshot* on_eager, const Contract& contract,
                      Interpreter& reference);

// Each snapshot holds the gradients of a function's leaves.
EndState end_of_training(const Snapshot& on_eager);

}  // namespace stridefuzz
