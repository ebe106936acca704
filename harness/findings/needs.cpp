#include "harness/findings/needs.h"

#include "harness/minimize/neighbours.h"

namespace stridefuzz {
namespace {

constexpr int kSiblingProbes = 600;

// Nothing if the last call is another op, or if a declaration is invalid or a call is skipped.
std::optional<Features> last_features(const Program& program, const Op& op, Interpreter& reference) {
  if (program.calls.empty() || program.calls.back().op != &op) return std::nullopt;
  reference.rewind(0);
  Features found;
  for (const Call& call : program.calls) {
    if (&call == &program.calls.back()) found = operand_features(call, reference);
    const Status status = reference.step(call).status;
    if (status == Status::Skipped || (status == Status::Refused && call.op->is_declaration())) return std::nullopt;
  }
  add_outcome_features(found, op, reference);
  return found;
}

}  // namespace

Needs find_needs(const Program& minimized, Kind kind, Budget budget, int probes, const KindOf& probe) {
  Neighbours neighbours;
  Interpreter reference(budget);
  Needs needs{features_of(minimized, minimized.calls.size() - 1, budget), {}};
  const Features own_marks = needs.features.marks();
  std::vector<Program> failing{minimized};
  // Each crash costs a process, so those are provoked only where they teach something.
  int sibling_probes = is_lethal(kind) ? 0 : kSiblingProbes;
  for (int i = 0; i < probes; ++i) {
    Program neighbour = neighbours.next(failing[i % 2 == 0 ? failing.size() - 1 : (i / 2) % failing.size()]);
    const std::optional<Features> features = last_features(neighbour, *minimized.calls.back().op, reference);
    if (!features) continue;
    // A neighbour that both lacks a needed mark and has a new one may fail for a reason of its own.
    const bool keeps_marks = features->includes(needs.features.marks());
    if (!keeps_marks && !own_marks.includes(features->marks())) continue;
    const bool teaches = !features->includes(needs.features);
    if (!teaches && sibling_probes-- <= 0) continue;
    const std::optional<Kind> found = probe(neighbour, *features);
    if (found == kind) {
      needs.features = needs.features.shared_with(*features);
      failing.push_back(std::move(neighbour));
    } else if (found && found != kind && keeps_marks) {
      needs.siblings.try_emplace(*found, std::move(neighbour));
      if (is_lethal(*found)) break;
    }
  }
  return needs;
}

}  // namespace stridefuzz
