#include <gtest/gtest.h>

#include "reference/model/exact.h"

namespace stridefuzz {
namespace {

TEST(SmallVector, KeepsItsElementsWhenItLeavesItsInlineBuffer) {
  const Ints many = first_integers(20);
  Ints copy = many;
  copy.insert_at(0, -1);
  copy.erase_at(20);
  const Ints moved = std::move(copy);
  ASSERT_EQ(moved.size(), 20);
  EXPECT_EQ(moved[0], -1);
  EXPECT_EQ(moved.back(), 18);
  copy = Ints{7};
  copy = many;
  EXPECT_EQ(copy, many);
}

TEST(Exact, OverflowIsStickyExceptUnderZero) {
  EXPECT_EQ(exact_mul(kInt64Max, 2), kOverflow);
  EXPECT_EQ(exact_add(exact_add(kInt64Max, 1), -5), kOverflow);
  EXPECT_EQ(exact_product({kInt64Max, 4, 0}), 0);
  EXPECT_EQ(ceil_div(4, kInt64Max), 1);
}

}  // namespace
}  // namespace stridefuzz
