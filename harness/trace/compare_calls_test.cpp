#include "harness/trace/compare_calls.h"

#include <gtest/gtest.h>

#include <cstring>

#include "harness/program/op_table.h"
#include "harness/program/parser.h"

namespace stridefuzz {
namespace {

// An out with a gap, and a right kernel that copies x to it.
struct CopyToGaps : testing::Test {
  CopyToGaps() {
    Interpreter reference;
    reference.run(program, program.calls.size() - 1);
    before = operands_of(program.calls.back(), reference).value_or(CallState{});
    right = plain_twin(before);
    right.storages[1] = right.storages[0];
    seen = before;
    put(1, 0, 1);
    put(1, 2, 2);
  }

  void put(size_t storage, size_t cell, float value) {
    std::memcpy(&seen.storages[storage].data[cell * sizeof value], &value, sizeof value);
  }
  Divergences effects() const { return compare_effects({op, before, right, seen}, {}); }
  std::vector<Element> output_in(const CallState& after) const { return values_of_outputs(op, after).at(0).elements; }

  Program program = parse_case(
                        "stridefuzz 1\nschema: lib::copy(Tensor x, *, Tensor(a!) out) -> ()\ns = storage(float32, 2); "
                        "x = input(s, [2], [1])\n"
                        "o = storage(float32, 3); out = input(o, [2], [2]); lib::copy(x, out=out)")
                        .program;
  const Op& op = *program.calls.back().op;
  CallState before;
  CallState right;
  CallState seen;
};

TEST_F(CopyToGaps, AgreesThroughItsLayout) {
  EXPECT_TRUE(effects().empty());
  EXPECT_EQ(output_in(seen), output_in(right));
}

TEST_F(CopyToGaps, AWrittenGapDivergesThoughTheElementsAreRight) {
  put(1, 1, 2);
  ASSERT_EQ(effects().size(), 1);
  EXPECT_EQ(effects()[0].detail, "cell 1 of the storage of out is written, though it is no element of that");
}

TEST_F(CopyToGaps, AWrittenInputIsAliasing) {
  put(0, 0, 5);
  ASSERT_EQ(effects().size(), 1);
  EXPECT_EQ(effects()[0].kind, Kind::Aliasing);
}

TEST_F(CopyToGaps, AnOutOfTheRightSizeKeepsItsStrides) {
  seen.operands[1].strides = {1};
  ASSERT_EQ(effects().size(), 1);
  EXPECT_EQ(effects()[0].kind, Kind::Strides);
}

TEST_F(CopyToGaps, PlainValuesLeaveTheOutAndTheLayouts) {
  const CallState plain = with_plain_values(before);
  EXPECT_NE(plain.storages[0].data, before.storages[0].data);
  EXPECT_EQ(plain.storages[1].data, before.storages[1].data);
  EXPECT_EQ(plain.operands[1].strides, before.operands[1].strides);
}

TEST_F(CopyToGaps, HasTheSameLayoutsAndValuesInFloat64) {
  const CallState wide = varied(seen, {.in_float64 = true});
  EXPECT_EQ(wide.operands[1].dtype, DType::Float64);
  EXPECT_EQ(wide.operands[1].strides, before.operands[1].strides);
  EXPECT_EQ(output_in(wide), output_in(right));
}

}  // namespace
}  // namespace stridefuzz
