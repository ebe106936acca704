#include "harness/trace/compare_outputs.h"

#include <fmt/format.h>

#include "harness/program/encoding.h"

namespace stridefuzz {

OutputValues values_at(const Snapshot& after, const Outputs& outputs) {
  OutputValues values;
  if (after.refusal || !after.excuse.empty() || after.has_stray_write()) return values;
  for (const size_t output : outputs)
    values.push_back(output < after.tensors.size() ? values_of(after.tensors[output]) : Values{});
  return values;
}

std::optional<ValueTrial> trial_for(const Snapshot& right, const Snapshot& seen, const Outputs& outputs) {
  ValueTrial trial{OutputValues(outputs.size()), OutputValues(outputs.size())};
  bool is_equal = true;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const TensorState& wanted = right.tensors[outputs[i]];
    const TensorState& found = seen.tensors[outputs[i]];
    // Sizes differ here only in an output of which nothing is promised.
    if (wanted.is_absent() || wanted.sizes != found.sizes || wanted.dtype != found.dtype) continue;
    if (wanted.conj == found.conj && wanted.neg == found.neg && packed(wanted) == packed(found)) continue;
    Values of_right = values_of(wanted);
    Values of_seen = values_of(found);
    if (of_right.elements.size() != of_seen.elements.size()) continue;
    trial.right[i] = std::move(of_right);
    trial.seen[i] = std::move(of_seen);
    is_equal = false;
  }
  return is_equal ? std::nullopt : std::optional(std::move(trial));
}

bool leaves_values(const Divergences& divergences, const Contract& contract) {
  return contract.has_memory() && std::ranges::none_of(divergences, [](const Divergence& each) {
           return each.aspect == Aspect::Refusal || each.kind == Kind::Shape || each.aspect == Aspect::Bounds;
         });
}

Divergences wrong_values(const Snapshot& expected, const Snapshot& seen, const Outputs& outputs,
                         const ValueTrial& trial, const ValueVerdict& verdict) {
  Divergences found;
  for (const ElementAt place : verdict.wrong) {
    const auto text_in = [&](const OutputValues& values) {
      return to_text(values[place.output].elements[place.element], values[place.output].dtype);
    };
    const size_t tensor = outputs[place.output];
    const std::vector<uint8_t> bytes = packed(seen.tensors[tensor]);
    found.push_back({.kind = Kind::Values,
                     .detail = fmt::format("element {} of {} is {}; expected {}{}", place.element,
                                           expected.tensors[tensor].label, text_in(trial.seen), text_in(trial.right),
                                           verdict.needed_plain_values ? ", and plain values differ too" : ""),
                     .aspect = Aspect::Elements,
                     .site = seen.tensors[tensor].site,
                     .digest = stable_hash({reinterpret_cast<const char*>(bytes.data()), bytes.size()}),
                     .subject = subject_of(expected, tensor)});
  }
  return found;
}

}  // namespace stridefuzz
