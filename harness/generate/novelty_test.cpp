#include "harness/generate/novelty.h"

#include <gtest/gtest.h>

#include <memory>

#include "harness/program/parser.h"

namespace stridefuzz {
namespace {

Program on_input(const std::string& layout, const std::string& calls) {
  return parse_case("stridefuzz 1\ns = storage(float32, 12)\nx = input(s, " + layout + ")\n" + calls + "\n").program;
}

// How much of its rating `next` keeps once `first` has run.
float share_left(const Program& first, const Program& next, bool fused) {
  const auto tried = std::make_unique<TraitCounts>();
  Novelty novelty(*tried, fused);
  novelty.rate(first);
  const float before = novelty.rate(next);
  novelty.count_as_tried(first);
  return novelty.rate(next) / before;
}

TEST(Novelty, RatesWhatHasRunLowerAndOtherOpsAsBefore) {
  const Program flip = on_input("sizes=[2, 3], strides=[1, 2]", "flip(x, [0])");
  EXPECT_FLOAT_EQ(share_left(flip, flip, false), 0.25F);
  EXPECT_FLOAT_EQ(share_left(flip, on_input("sizes=[2, 3], strides=[1, 2]", "neg(x)"), false), 1);
}

TEST(Novelty, ARefusedCallLeavesItsLayoutsUntried) {
  const std::string layout = "sizes=[2, 3], strides=[1, 2]";
  EXPECT_FLOAT_EQ(share_left(on_input(layout, "flip(x, [7])"), on_input(layout, "flip(x, [0])"), false), 1);
}

TEST(Novelty, WhatMadeAnOperandMattersOnlyWhereCallsAreFused) {
  const std::string layout = "sizes=[2, 3], strides=[3, 1]";
  const Program apart = on_input(layout, "y = t(x)\nz = input(s, sizes=[3, 2], strides=[1, 3])\nneg_(z)");
  const Program chained = on_input(layout, "y = t(x)\nneg_(y)");
  EXPECT_FLOAT_EQ(share_left(apart, chained, false), 0.25F);
  EXPECT_GT(share_left(apart, chained, true), 0.5F);
}

}  // namespace
}  // namespace stridefuzz
