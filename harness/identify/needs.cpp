#include "harness/identify/needs.h"

#include "harness/minimize/neighbours.h"

namespace stridefuzz {
namespace {

constexpr int kNeighbours = 2500;
constexpr int kSiblingProbes = 600;

}  // namespace

Needs find_needs(const Program& minimized, Kind kind, Budget budget, const Probe& probe) {
  Neighbours neighbours(*minimized.calls.back().op, budget);
  Needs needs{features_of(minimized, minimized.calls.size() - 1, budget), {}};
  const Features own_marks = needs.features.marks();
  std::vector<Program> failing{minimized};
  // Each crash costs a process, so those are provoked only where they teach something.
  int sibling_probes = is_lethal(kind) ? 0 : kSiblingProbes;
  for (int i = 0; i < kNeighbours; ++i) {
    Program neighbour = neighbours.next(failing[i % 2 == 0 ? failing.size() - 1 : (i / 2) % failing.size()]);
    const std::optional<Features> features = neighbours.features(neighbour);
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
