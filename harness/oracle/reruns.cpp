#include "harness/oracle/reruns.h"

#include "harness/trace/sum_order.h"

namespace stridefuzz {

Vary vary(Runs runs, const Snapshot& right, const Outputs& outputs) {
  std::vector<bool> is_integer;
  for (const size_t output : outputs) is_integer.push_back(category(right.tensors[output].dtype) < Category::Floating);
  return [runs = std::move(runs), is_integer, outputs, count = right.tensors.size()](const Variation& variation) {
    // From integers alone, an integer is exact.
    const bool integers_stay = variation.changes_operands() && !reads_floats(runs.operands);
    CallConditions conditions = runs.conditions;
    conditions.seed += variation.seed;
    if ((integers_stay && std::ranges::count(is_integer, false) == 0) ||
        (variation.on_one_thread && std::exchange(conditions.threads, 1) == 1))
      return OutputValues{};
    std::optional<Snapshot> operands;
    if (variation.order == 0) {
      operands = varied(runs.operands, variation);
    } else if (runs.plain_call != nullptr) {
      operands = in_other_order(*runs.plain_call, runs.operands, variation.order);
    }
    if (!operands) return OutputValues{};
    const Snapshot after = runs.perform(*operands, conditions);
    OutputValues values = after.tensors.size() == count ? values_at(after, outputs) : OutputValues{};
    for (size_t i = 0; i < values.size() && integers_stay; ++i) {
      if (is_integer[i]) values[i].elements.clear();
    }
    return values;
  };
}

void count_excuse(const ValueVerdict& verdict, Monitor& monitor) {
  switch (verdict.excuse) {
    using enum ValueVerdict::Excuse;
    case Close: return monitor.excused("values are close, as torch.testing.assert_close has it");
    case Envelope: return monitor.excused("values are inside their envelope, and plain values agree");
    case EnvelopeAlone: return monitor.excused("values are inside their envelope, and the call takes no plain values");
    case Random: return monitor.excused(kRandomValues);
    case None:
    case Declared: return;  // it is counted under the reason that is declared
  }
}

OnPlainValues outcome_on_plain_values(bool is_compared, const Divergences& divergences) {
  if (std::ranges::count(divergences, Aspect::Elements, &Divergence::aspect) > 0) return OnPlainValues::Diverges;
  return is_compared && divergences.empty() ? OnPlainValues::Agrees : OnPlainValues::IsInvalid;
}

}  // namespace stridefuzz
