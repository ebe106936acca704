#include "harness/trace/values.h"

#include <gtest/gtest.h>

#include <bit>
#include <set>

#include "harness/trace/variation.h"

namespace stridefuzz {
namespace {

bool are_close(DType dtype, const std::vector<Element>& seen, const std::vector<Element>& right) {
  return !first_difference({dtype, seen}, {dtype, right});
}

TEST(Values, EveryBitOfAnInt64Counts) {
  for (int bit = 0; bit < 64; ++bit) {
    const uint64_t word = (uint64_t{1} << 62) + 5;
    const auto right = std::bit_cast<std::array<uint8_t, 8>>(word);
    const auto seen = std::bit_cast<std::array<uint8_t, 8>>(word ^ (uint64_t{1} << bit));
    EXPECT_TRUE(first_difference(values_in(seen, DType::Int64), values_in(right, DType::Int64))) << bit;
  }
  EXPECT_EQ(to_text(0x1p62L + 1, DType::Int64), "4611686018427387905");
}

TEST(Values, NanAndTheInfinitiesAreThreeValues) {
  const std::vector<Element> kinds{NAN, INFINITY, -INFINITY, 3};
  for (size_t a = 0; a < kinds.size(); ++a) {
    for (size_t b = 0; b < kinds.size(); ++b) EXPECT_EQ(are_close(DType::Float32, {kinds[a]}, {kinds[b]}), a == b);
  }
  EXPECT_TRUE(are_close(DType::Complex64, {{NAN, 1}}, {{INFINITY, NAN}}));
  EXPECT_FALSE(are_close(DType::Complex64, {{INFINITY, 1}}, {{INFINITY, 2}}));
}

TEST(Values, ToleranceIsOfEachElementInItsOwnDtype) {
  EXPECT_TRUE(are_close(DType::BFloat16, {101}, {100}));
  EXPECT_FALSE(are_close(DType::Float32, {100.001}, {100}));
  EXPECT_FALSE(are_close(DType::Float32, {1e30, 2}, {1e30, 1}));
  EXPECT_TRUE(first_difference({DType::Float64, {1}}, {DType::Float32, {1}}));
}

TEST(Values, TinyValuesAreNotAllClose) {
  EXPECT_TRUE(are_close(DType::Float32, {1, 2e-9}, {1, 1e-9}));
  EXPECT_FALSE(are_close(DType::Float32, {1e-9, 2e-9}, {2e-9, 1e-9}));
  EXPECT_TRUE(are_close(DType::Float16, {0}, {0x1p-24}));
}

TEST(Values, EverySmallFloatComesBackAsItWas) {
  for (const DType dtype : {DType::Float16, DType::BFloat16, DType::Float8E4M3FN, DType::Float8E5M2,
                            DType::Float8E4M3FNUZ, DType::Float8E5M2FNUZ}) {
    for (int word = 0; word < 1 << (8 * itemsize(dtype)); ++word) {
      std::vector<uint8_t> bytes{static_cast<uint8_t>(word), static_cast<uint8_t>(word >> 8)};
      bytes.resize(itemsize(dtype));
      const Values values = values_in(bytes, dtype);
      if (!std::isnan(values.elements[0].real())) ASSERT_EQ(bytes_of(values), bytes);
    }
  }
  EXPECT_EQ(rounded(65519, DType::Float16), 65504);
  EXPECT_EQ(rounded(65520, DType::Float16), INFINITY);
}

TEST(Variation, ANudgeIsNeverFinerThanFloat32AndSparesZeroAndInfinity) {
  const Values nudged = varied({DType::Float64, {1, 0, -INFINITY}}, {Variation::Move::Nudge}, 0, 3);
  EXPECT_EQ(nudged.elements, (std::vector<Element>{1 + (4 * 0x1p-23), 0, -INFINITY}));
  EXPECT_EQ(varied({DType::BFloat16, {1}}, {Variation::Move::Nudge}, 0, 1).elements[0], Element(1 + 0x1p-7));
}

TEST(Variation, LabelsStayWhatTheyAre) {
  const Values signs{DType::Float32, {1, -1, 1}};
  EXPECT_EQ(varied(signs, {Variation::Move::Nudge}, 2, 3).elements, signs.elements);
  EXPECT_EQ(plain_values(signs, 2).elements, signs.elements);
  EXPECT_NE(plain_values(signs, 0).elements, signs.elements);
}

TEST(Variation, PlainValuesAreDistinctAwayFromJumpsAndKeepTheirDomain) {
  std::set<Real> distinct;
  for (const Element element : plain_values({DType::Float32, std::vector<Element>(100, -7)}, 0).elements) {
    distinct.insert(element.real());
    EXPECT_LT(element.real(), -1);
    EXPECT_GT(std::abs(std::remainder(element.real(), 0.5L)), 0.07);
  }
  EXPECT_EQ(distinct.size(), 100);
  for (const Element probability : plain_values({DType::Float32, {0, 1, 1}}, 0).elements)
    EXPECT_TRUE(probability.real() > 0 && probability.real() < 1);
}

}  // namespace
}  // namespace stridefuzz
