#include "harness/trace/compare_values.h"

#include <gtest/gtest.h>

#include <numeric>
#include <random>

namespace stridefuzz {
namespace {

using Floats = std::vector<float>;
using Kernel = std::function<Floats(Floats, uint64_t seed)>;
using Excused = ValueVerdict::Excuse;

// Judges `call` against `twin`, as two layouts of one op.
ValueVerdict verdict_on(const Values& input, const Kernel& twin, const Kernel& call, bool is_plain = false) {
  const auto run = [&](const Kernel& kernel) {
    return [&](const Variation& variation) {
      Floats given;
      for (const Element element : varied(input, variation, 0, std::ssize(input.elements)).elements)
        given.push_back(static_cast<float>(element.real()));
      const Floats made = kernel(given, variation.seed);
      return OutputValues{{DType::Float32, {made.begin(), made.end()}}};
    };
  };
  ValueTrial trial{run(twin)({}), run(call)({}), run(twin), run(call)};
  if (!is_plain) {
    trial.on_plain_values = [&] {
      return verdict_on(plain_values(input, 0), twin, call, true).wrong.empty() ? OnPlainValues::Agrees
                                                                                : OnPlainValues::Diverges;
    };
  }
  return compare_values(trial);
}

Values floats(std::vector<Element> elements) { return {DType::Float32, std::move(elements)}; }

Kernel each(const std::function<float(float)>& function) {
  return [function](Floats x, uint64_t /*seed*/) {
    std::ranges::transform(x, x.begin(), function);
    return x;
  };
}

Kernel reversed_input(const Kernel& kernel) {
  return [kernel](Floats x, uint64_t seed) {
    std::ranges::reverse(x);
    return kernel(x, seed);
  };
}

std::vector<ElementAt> at_element(size_t element) { return {{0, element}}; }

TEST(CompareValues, AJumpExcusesOnlyItsOwnElement) {
  const ValueVerdict verdict =
      verdict_on(floats({1, 2.5}), each(floorf), each([](float x) { return std::floor(x) - 1; }));
  EXPECT_EQ(verdict.wrong, at_element(1));
  EXPECT_FALSE(verdict.needed_plain_values);
}

TEST(CompareValues, PlainValuesShowWhatJumpsEverywhereHide) {
  const ValueVerdict verdict =
      verdict_on(floats({1, 2, 3}), each(floorf), each([](float x) { return std::floor(x) - 1; }));
  EXPECT_EQ(verdict.wrong, at_element(0));
  EXPECT_TRUE(verdict.needed_plain_values);
}

TEST(CompareValues, RoundingAcrossAJumpIsRight) {
  const Kernel from_below = each([](float x) { return std::floor(std::nextafter(x, 0.0F)); });
  EXPECT_EQ(verdict_on(floats({1, 2, 3}), each(floorf), from_below).excuse, Excused::Envelope);
}

TEST(CompareValues, AnInfinityHasNoOtherValue) {
  for (const float wrong : {3.0F, -88.0F, INFINITY, NAN}) {
    const Kernel call = each([=](float x) { return x == 0 ? wrong : std::log(x); });
    EXPECT_EQ(verdict_on(floats({1, 0}), each(logf), call).wrong, at_element(1)) << wrong;
  }
}

TEST(CompareValues, APoleAdmitsHugeValuesAndNoSmallOnes) {
  const auto with_at_pole = [](float value) { return each([=](float x) { return x == 2 ? value : 1 / (x - 2); }); };
  EXPECT_EQ(verdict_on(floats({2, 3}), with_at_pole(INFINITY), with_at_pole(-4e6)).excuse, Excused::Envelope);
  EXPECT_EQ(verdict_on(floats({2, 3}), with_at_pole(INFINITY), with_at_pole(3)).wrong, at_element(0));
}

TEST(CompareValues, OnlyANoisyElementMayHitAPole) {
  const Values input = floats({2 + 0x1p-22, 3});
  const auto with_infinity_below = [](float limit) {
    return each([=](float x) { return x < limit ? -INFINITY : std::log(std::abs(x - 2) + 0x1p-30F); });
  };
  EXPECT_EQ(verdict_on(input, with_infinity_below(0), with_infinity_below(2.01), true).excuse, Excused::Envelope);
  EXPECT_EQ(verdict_on(floats({5}), with_infinity_below(0), with_infinity_below(6)).wrong, at_element(0));
}

TEST(CompareValues, ASumThatSwallowsNudgesMayBeReordered) {
  const Kernel sum = [](const Floats& x, uint64_t /*seed*/) {
    return Floats{std::accumulate(x.begin(), x.end(), 3e4F) - 3e4F};
  };
  const Kernel then_add = [](const Floats& x, uint64_t /*seed*/) {
    return Floats{std::accumulate(x.begin(), x.end(), 0.0F) + 3e4F - 3e4F};
  };
  const Values input = plain_values(floats(std::vector<Element>(64, 5)), 7);
  EXPECT_EQ(verdict_on(input, sum, then_add).excuse, Excused::Envelope);
  const Kernel drops_one = [&](Floats x, uint64_t seed) {
    x.pop_back();
    return sum(x, seed);
  };
  EXPECT_EQ(verdict_on(input, sum, drops_one).wrong, at_element(0));
}

TEST(CompareValues, StepsGetThroughALongSumOfShiftedNumbers) {
  const auto shifted_sum = [](float error) -> Kernel {
    return [=](const Floats& x, uint64_t /*seed*/) {
      return Floats{static_cast<float>(std::accumulate(x.begin(), x.end(), 0.0) + 0x1.8p26) - 0x1.8p26F + error};
    };
  };
  std::vector<Element> elements(4096, 1.5);
  std::fill_n(elements.begin(), 2048, -1.5);
  EXPECT_EQ(verdict_on(floats(elements), shifted_sum(0), shifted_sum(8), true).excuse, Excused::Envelope);
  EXPECT_EQ(verdict_on(floats(elements), shifted_sum(0), shifted_sum(200), true).wrong, at_element(0));
}

Kernel dropout(double chance, uint64_t stream) {
  return [=](Floats x, uint64_t seed) {
    std::mt19937_64 random((seed * 1000) + stream);
    for (float& element : x) element = static_cast<double>(random() % 10000) < chance * 10000 ? 0 : element;
    return x;
  };
}

TEST(CompareValues, DropoutMayDrawAnotherMaskButNotReadOtherElements) {
  const Values input = plain_values(floats(std::vector<Element>(2000, 5)), 7);
  for (const double chance : {0.002, 0.1, 0.5}) {
    EXPECT_EQ(verdict_on(input, dropout(chance, 0), dropout(chance, 1)).excuse, Excused::Random) << chance;
    EXPECT_FALSE(verdict_on(input, dropout(chance, 0), reversed_input(dropout(chance, 1))).wrong.empty()) << chance;
  }
}

TEST(CompareValues, ACallThatIsWrongOnlyOnceIsNotRandom) {
  int calls = 0;
  const Kernel racy = each([&](float x) { return calls++ == 0 ? 777 : x; });
  EXPECT_EQ(verdict_on(floats({1, 2}), each(fabsf), racy).wrong, at_element(0));
}

TEST(CompareValues, CloseValuesCostNoFurtherRun) {
  EXPECT_EQ(compare_values({{floats({1})}, {floats({1})}}).excuse, Excused::None);
  EXPECT_EQ(compare_values({{floats({1})}, {floats({1.000001})}}).excuse, Excused::Close);
}

TEST(CompareValues, AnOutputThatIsDeclaredFreeMustStillAgreeOnPlainValues) {
  ValueTrial trial{.right = {floats({1})}, .seen = {floats({2})}, .is_free = {true}};
  trial.on_plain_values = [] { return OnPlainValues::Agrees; };
  EXPECT_EQ(compare_values(trial).excuse, Excused::Declared);
  trial.on_plain_values = [] { return OnPlainValues::Diverges; };
  EXPECT_EQ(compare_values(trial).wrong, at_element(0));
}

}  // namespace
}  // namespace stridefuzz
