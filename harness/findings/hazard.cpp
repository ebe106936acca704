#include "harness/findings/hazard.h"

#include "harness/program/usage.h"

namespace stridefuzz {

bool Hazard::occurs_in(const Program& program, std::span<const Features> features) const {
  return std::ranges::all_of(std::span(calls).first(count), [&](const Like& like) {
    auto own = features.begin();
    return std::ranges::any_of(program.calls, [&](const Call& call) {
      return !call.op->is_declaration() && like.applies_to(*call.op, *own++);
    });
  });
}

bool is_hazardous(Kind kind, bool half_done, const Target& target) {
  const bool corrupts = (kind == Kind::OutOfBounds && !half_done) || kind == Kind::Accepts;
  return is_lethal(kind) ||
         (corrupts && target.style != Style::Whole && target.contract.has_memory() && target.contract.demands(kind));
}

std::optional<Hazard> hazard_of(const Program& program, const Target& target) {
  const auto is_of_spelling = [](const auto& each) { return each.first == setting::kSpelling; };
  if (count_op_calls(program) == 0 || !std::ranges::all_of(program.usage, is_of_spelling)) return std::nullopt;
  Hazard hazard;
  for (size_t i = program.calls.size();
       i-- > 0 && hazard.count < (target.style == Style::Whole ? hazard.calls.size() : 1);) {
    const Op& op = *program.calls[i].op;
    if (op.is_declaration()) continue;
    const Features all = features_of(program, i, budget_for(program, Budget::small()));
    Hazard::Like& like = hazard.calls[hazard.count++] = {static_cast<int32_t>(op.index), all.marks()};
    // If the case has no unusual feature, all its details must match. Otherwise every call of the op would be skipped.
    if (like.features.count() == 0 && op.has_rule() && target.style != Style::Whole) like.features = all;
    if (all.reason() != kTouchesMissingBytes) continue;
    like.op = Hazard::kAnyOp;
    like.features.bits = {};
  }
  return hazard;
}

}  // namespace stridefuzz
