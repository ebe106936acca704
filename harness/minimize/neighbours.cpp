#include "harness/minimize/neighbours.h"

namespace stridefuzz {

Neighbours::Neighbours(const Op& op, Budget budget) : op_(op), mutator_(all_callable_ops()), reference_(budget) {}

Program Neighbours::next(const Program& program) {
  if (random_.percent(25)) return mutator_.generate_one(op_, random_.next());
  Program varied = program;
  for (int64_t edits = random_.between(1, 3); edits > 0 && !varied.calls.empty(); --edits)
    varied = mutator_.vary(varied, random_.next());
  return varied;
}

std::optional<Features> Neighbours::features(const Program& program) {
  if (program.calls.empty() || program.calls.back().op != &op_) return std::nullopt;
  reference_.rewind(0);
  Features found;
  for (const Call& call : program.calls) {
    if (&call == &program.calls.back()) found = operand_features(call, reference_);
    const Status status = reference_.step(call).status;
    if (status == Status::Skipped || (status == Status::Refused && call.op->is_declaration())) return std::nullopt;
  }
  add_outcome_features(found, op_, reference_);
  return found;
}

}  // namespace stridefuzz
