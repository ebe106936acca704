#include "harness/trace/compare_values.h"

#include <algorithm>

#include "harness/program/op_table.h"
#include "harness/trace/envelope.h"

namespace stridefuzz {
namespace {

using Move = Variation::Move;
using Excuse = ValueVerdict::Excuse;

// Draws of one kind end after this many in a row have cleared no suspect. Each draw is made with both signs.
constexpr int kIdleNudges = 10;
constexpr int kIdleSteps = 28;
constexpr uint64_t kNudgesInFloat64 = 2;
constexpr uint64_t kMostRoots = 10;
constexpr uint64_t kMostOrders = 720;  // all those of six dims

// Seeds that tell whether a call is random. A few draws often come out alike by chance.
constexpr uint64_t kProbes = 12;
constexpr uint64_t kProbesOfTheTwinAlone = 64;
// A rare value may be missing from a random element's envelope, so the element must be outside it for many seeds. By
// chance, that happens to fewer than one element in 10^10.
constexpr uint64_t kSeeds = 128;
constexpr uint64_t kRepeats = 32;
constexpr int kTimesOutside = 12;

Element rounded_to(DType dtype, Element wide) { return {rounded(wide.real(), dtype), rounded(wide.imag(), dtype)}; }

// An element that is not close to the right one.
struct Suspect {
  ElementAt place;
  Envelope of_rounding;
  Envelope of_chance;
  int times_outside = 0;
};

// Envelopes only grow, so each step stops as soon as no suspect is left.
class ValueComparison {
 public:
  explicit ValueComparison(const ValueTrial& trial) : trial_(trial) {}

  ValueVerdict run() && {
    find_suspects();
    if (!first_) return {.excuse = is_equal_ ? Excuse::None : Excuse::Close};
    const bool is_declared = suspects_.empty();
    if (!is_declared) {
      first_ = suspects_.front().place;
      build_envelopes();
    }
    ValueVerdict verdict;
    for (const Suspect& suspect : suspects_) {
      if (verdict.wrong.empty() || verdict.wrong.back().output != suspect.place.output)
        verdict.wrong.push_back(suspect.place);
    }
    if (!verdict.wrong.empty()) return verdict;
    if (is_random_ && !trial_.call) return {.excuse = Excuse::Random};
    const OnPlainValues plain = trial_.on_plain_values ? trial_.on_plain_values() : OnPlainValues::Agrees;
    if (plain == OnPlainValues::Diverges) return {{*first_}, true};
    if (is_declared || is_random_) return {.excuse = is_declared ? Excuse::Declared : Excuse::Random};
    return {.excuse = plain == OnPlainValues::Agrees ? Excuse::Envelope : Excuse::EnvelopeAlone};
  }

 private:
  void find_suspects() {
    for (size_t output = 0; output < trial_.right.size(); ++output) {
      const Values& right = trial_.right[output];
      const auto users_or = [&](Tolerance usual) {
        return right.is_floating() ? Tolerance{trial_.rtol.value_or(usual.rtol), trial_.atol.value_or(usual.atol)}
                                   : usual;
      };
      const Tolerance strict = users_or(tolerance_for(right));
      // Tiny values may be rounding noise. If a run on plain values follows, that run applies the strict tolerance.
      tolerances_.push_back(trial_.on_plain_values ? users_or(tolerance_of(right.dtype)) : strict);
      for (size_t i = 0; i < right.elements.size(); ++i) {
        const Element seen = trial_.seen[output].elements[i];
        if (is_close(seen, right.elements[i], {})) continue;
        is_equal_ = false;
        if (is_close(seen, right.elements[i], strict)) continue;
        if (!first_) first_ = {output, i};
        if (output < trial_.is_free.size() && trial_.is_free[output]) break;
        suspects_.push_back({{output, i}, Envelope(right.dtype), Envelope(right.dtype)});
      }
    }
  }

  void build_envelopes() {
    unvaried_ = trial_.twin({});
    add_rounding(trial_.right);
    add_rounding(unvaried_);
    probe_chance(1, 1);
    vary_rounding();
    probe_chance(2, trial_.call ? kProbes : kProbesOfTheTwinAlone);
    if (trial_.call && is_random_) repeat_under_other_seeds();
    if (trial_.call) repeat_in_float64();
    if (trial_.call && trial_.on_plain_values) repeat_within_range();
    // An element that is mostly noise is beside a pole, which another order of the arithmetic may hit exactly.
    std::erase_if(suspects_, [&](const Suspect& suspect) {
      const Element seen = seen_at(suspect.place);
      return (trial_.on_plain_values ? !is_finite(seen) : is_infinite(seen)) && !is_infinite(right_at(suspect.place)) &&
             suspect.of_rounding.is_noisy();
    });
  }

  // Null if the run has no such element.
  const Element* element_of(const OutputValues& outputs, ElementAt place) const {
    const bool fits = place.output < outputs.size() &&
                      outputs[place.output].elements.size() == trial_.right[place.output].elements.size();
    return fits ? &outputs[place.output].elements[place.element] : nullptr;
  }

  Element seen_at(ElementAt place) const { return trial_.seen[place.output].elements[place.element]; }
  Element right_at(ElementAt place) const { return trial_.right[place.output].elements[place.element]; }
  DType dtype_of(const Suspect& suspect) const { return trial_.right[suspect.place.output].dtype; }

  // Whether the arithmetic may have overflowed or underflowed on its way. On plain values it does not.
  bool may_be_out_of_range(Element value, DType dtype) const {
    return trial_.on_plain_values && category(dtype) >= Category::Floating &&
           (!is_finite(value) || value == Element{} || dtype == DType::Float16);
  }

  bool is_inside(const Suspect& suspect, Element value) const {
    const Tolerance tolerance = tolerances_[suspect.place.output];
    return suspect.of_rounding.contains(value, tolerance) || suspect.of_chance.contains(value, tolerance);
  }

  // Calls `add` with each suspect and its element of the run, and lets go of those that are then inside.
  template <typename Add>
  void take_in(const OutputValues& outputs, Add add) {
    for (Suspect& suspect : suspects_) {
      if (const Element* value = element_of(outputs, suspect.place)) add(suspect, *value);
    }
    std::erase_if(suspects_, [&](const Suspect& suspect) { return is_inside(suspect, seen_at(suspect.place)); });
  }

  void add_rounding(const OutputValues& outputs) {
    take_in(outputs, [](Suspect& suspect, Element value) { suspect.of_rounding.add(value); });
  }

  bool is_floating(const Suspect& suspect) const { return category(dtype_of(suspect)) >= Category::Floating; }

  // Makes one draw after another while they clear suspects, so that a large tensor gets more of them.
  template <typename Concerns, typename Make>
  void draw_for(Concerns concerns, int most_idle, Make make) {
    int idle = 0;
    for (uint64_t draw = 0; idle < most_idle && std::ranges::any_of(suspects_, concerns); ++draw) {
      const size_t before = suspects_.size();
      make(draw);
      idle = suspects_.size() < before ? 0 : idle + 1;
    }
  }

  template <typename Concerns>
  void nudge(Move move, Concerns concerns) {
    draw_for(concerns, kIdleNudges, [&](uint64_t draw) {
      for (const int sign : {1, -1}) {
        take_in(trial_.twin({move, draw, sign}), [&](Suspect& suspect, Element value) {
          if (concerns(suspect)) suspect.of_rounding.add(value);
        });
      }
    });
  }

  // An order of the terms gives one exact sum. It allows just that value, and does not widen the range.
  void vary_order() {
    for (uint64_t order = 1; order < kMostOrders && !suspects_.empty(); ++order) {
      const OutputValues outputs = trial_.twin({.order = order});
      if (outputs.empty()) return;
      std::erase_if(suspects_, [&](const Suspect& suspect) {
        const Element* value = element_of(outputs, suspect.place);
        return value != nullptr && is_close(seen_at(suspect.place), *value, {});
      });
    }
  }

  void vary_rounding() {
    vary_order();
    nudge(Move::Nudge, [](const Suspect&) { return true; });
    if (!suspects_.empty()) add_rounding(trial_.twin({.on_one_thread = true}));
    vary_precision();
    // A zero is exact, and 1/0 or log(0) has one right value. Only an index may depend on how zeros tie.
    nudge(Move::NudgeWithZeros, [&](const Suspect& each) { return category(dtype_of(each)) == Category::Integer; });
    // A few draws do not pick each of many equal elements, so an index that moves at all may be any index.
    std::erase_if(suspects_, [&](const Suspect& each) {
      const Real seen = seen_at(each.place).real();
      return category(dtype_of(each)) == Category::Integer && each.of_rounding.width() > 0 && seen >= 0 &&
             seen < trial_.most_elements;
    });
    measure_noise(Move::Step, [&](const Suspect& each) { return is_floating(each); });
    measure_noise(Move::LongStep,
                  [&](const Suspect& each) { return is_floating(each) && each.of_rounding.width() == 0; });
  }

  // Adds the float64 result to the envelope only where it is near the twin's. A larger gap is no rounding, and may be a
  // wrong kernel.
  void vary_precision() {
    std::vector<Real> rounding;  // by output: half of its digits
    for (const Values& right : trial_.right)
      rounding.push_back(std::sqrt(ulp_of(1, right.dtype)) * largest_finite(right));
    for (uint64_t i = 0; i <= 2 * kNudgesInFloat64; ++i) {
      if (std::ranges::none_of(suspects_, [&](const Suspect& each) { return is_floating(each); })) return;
      const Variation variation{i == 0 ? Move::None : Move::Nudge, i / 2, i % 2 == 0 ? 1 : -1, /*in_float64=*/true};
      take_in(trial_.twin(variation), [&](Suspect& suspect, Element wide) {
        const DType dtype = dtype_of(suspect);
        const Element right = right_at(suspect.place);
        if (!is_floating(suspect)) return;
        const Element value = rounded_to(dtype, wide);
        if (may_be_out_of_range(right, dtype) || magnitude_of(value - right) <= rounding[suspect.place.output])
          suspect.of_rounding.add(value);
      });
    }
  }

  // An op that adds a large number, or casts down, swallows a nudge. Steps to either side get through. Their effects
  // on the result cancel, so what is left of them is the op's own rounding.
  template <typename Concerns>
  void measure_noise(Move move, Concerns concerns) {
    draw_for(concerns, kIdleSteps, [&](uint64_t draw) {
      // Around an exact result the roundings cancel too, so every other draw takes both steps to one side.
      const bool is_one_sided = draw % 2 == 1;
      const OutputValues up = trial_.twin({move, draw + 1, 1});
      take_in(trial_.twin({move, draw + 1, is_one_sided ? 2 : -1}), [&](Suspect& suspect, Element other) {
        const Element* above = element_of(up, suspect.place);
        const Element* middle = element_of(unvaried_, suspect.place);
        if (above == nullptr || middle == nullptr || !concerns(suspect)) return;
        const Element value = is_one_sided ? other - (2.0L * (*above - *middle)) : *above + other - *middle;
        if (is_finite(value)) suspect.of_rounding.add(value);
      });
    });
  }

  bool differs(const OutputValues& run, const OutputValues& before, size_t output) const {
    return element_of(run, {output, 0}) != nullptr && element_of(before, {output, 0}) != nullptr &&
           first_difference(run[output], before[output]);
  }

  std::vector<size_t> suspect_outputs_that_differ(const OutputValues& run, const OutputValues& before) const {
    std::vector<size_t> outputs;
    for (const Suspect& suspect : suspects_) {
      if (outputs.empty() || outputs.back() != suspect.place.output) outputs.push_back(suspect.place.output);
    }
    std::erase_if(outputs, [&](size_t output) { return !differs(run, before, output); });
    return outputs;
  }

  // A call that differs from itself under its own seed is not random but unsteady, as a race is.
  bool call_depends_on(uint64_t seed) const {
    return !suspect_outputs_that_differ(trial_.call({.seed = seed}), trial_.seen).empty() &&
           suspect_outputs_that_differ(trial_.call({}), trial_.seen).empty();
  }

  void probe_chance(uint64_t first, uint64_t last) {
    for (uint64_t seed = first; seed <= last && !suspects_.empty() && !(is_random_ && trial_.call); ++seed) {
      const std::vector<size_t> random = suspect_outputs_that_differ(trial_.twin({.seed = seed}), unvaried_);
      if (random.empty() && !(seed > 1 && trial_.call && call_depends_on(seed))) continue;
      is_random_ = true;
      if (trial_.call) return vary_seed();
      // One run of a random call proves nothing.
      std::erase_if(suspects_, [&](const Suspect& each) { return std::ranges::count(random, each.place.output) > 0; });
    }
  }

  void vary_seed() {
    for (uint64_t seed = 1; seed <= kSeeds && !suspects_.empty(); ++seed) {
      // Dropout gives an element its own value or zero, and nothing between them.
      take_in(trial_.twin({.move = seed % 2 == 0 ? Move::Nudge : Move::None, .draw = seed, .seed = seed}),
              [](Suspect& suspect, Element value) {
                value == Element{} ? suspect.of_chance.add_apart(value) : suspect.of_chance.add(value);
              });
    }
  }

  void repeat_under_other_seeds() {
    for (uint64_t seed = 1; seed <= kRepeats && !suspects_.empty(); ++seed) {
      const OutputValues outputs = trial_.call({.seed = kSeeds + seed});
      for (Suspect& suspect : suspects_) {
        const Element* value = element_of(outputs, suspect.place);
        suspect.times_outside += value != nullptr && !is_inside(suspect, *value) ? 1 : 0;
      }
    }
    std::erase_if(suspects_, [](const Suspect& suspect) { return suspect.times_outside < kTimesOutside; });
  }

  // A product may leave the dtype's range in the call's order of factors and not in the twin's. No change of the twin
  // shows that.
  void repeat_in_float64() {
    const auto may_be_mended = [&](const Suspect& suspect) {
      return may_be_out_of_range(seen_at(suspect.place), dtype_of(suspect)) && suspect.of_rounding.has_finite_values();
    };
    if (std::ranges::none_of(suspects_, may_be_mended)) return;
    const OutputValues outputs = trial_.call({.in_float64 = true});
    std::erase_if(suspects_, [&](const Suspect& suspect) {
      const Element* value = element_of(outputs, suspect.place);
      return may_be_mended(suspect) && value != nullptr && is_inside(suspect, *value);
    });
  }

  // A part of a product may reach zero although the whole overflows, and zero times an infinity is NaN. An overflow is
  // told from an exact infinity by being finite in float64, if need be on roots of the operands.
  void repeat_within_range() {
    const auto has_vanished = [&](const Suspect& suspect) {
      const Element seen = seen_at(suspect.place);
      return is_infinite(right_at(suspect.place)) && (seen == Element{} || std::isnan(seen.real())) &&
             std::ssize(trial_.right[suspect.place.output].elements) < trial_.most_elements;
    };
    for (uint64_t roots = 0; roots <= kMostRoots && std::ranges::any_of(suspects_, has_vanished); ++roots) {
      const Variation variation{.move = Move::Root, .draw = roots, .in_float64 = true};
      const OutputValues of_twin = trial_.twin(variation);
      const OutputValues of_call = trial_.call(variation);
      std::erase_if(suspects_, [&](const Suspect& suspect) {
        const Element* right = element_of(of_twin, suspect.place);
        const Element* seen = element_of(of_call, suspect.place);
        return has_vanished(suspect) && right != nullptr && seen != nullptr && is_finite(*right) &&
               rounded_to(dtype_of(suspect), *right) == right_at(suspect.place) &&
               is_close(*seen, *right, tolerance_of(dtype_of(suspect)));
      });
    }
  }

  const ValueTrial& trial_;
  std::vector<Tolerance> tolerances_;  // by output, for its envelopes
  std::vector<Suspect> suspects_;      // in the order of their places
  std::optional<ElementAt> first_;     // that is not close, in an output that is not free if there is one
  OutputValues unvaried_;              // the twin's
  bool is_equal_ = true;
  bool is_random_ = false;
};

}  // namespace

void ValueTrial::take_tolerances_of(const Op& op) {
  if (op.has_rule()) return;
  rtol = schema_of(op).number_in_tag(kRtol);
  atol = schema_of(op).number_in_tag(kAtol);
}

ValueVerdict compare_values(const ValueTrial& trial) { return ValueComparison(trial).run(); }

}  // namespace stridefuzz
