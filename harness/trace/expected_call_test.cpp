#include "harness/trace/expected_call.h"

#include <gtest/gtest.h>

#include <bit>

#include "harness/program/op_table.h"
#include "harness/program/parser.h"
#include "harness/trace/operands.h"

namespace stridefuzz {
namespace {

// An out with a gap, and a right kernel that copies x to it.
struct CopyToGaps : testing::Test {
  CopyToGaps() {
    Interpreter reference;
    reference.run(program, program.calls.size() - 1);
    before = operands_of(program.calls.back(), reference).value_or(Snapshot{});
    right = plain_twin(before);
    right.replace(with_elements(right.tensors[1], packed(right.tensors[0])));
    seen = before;
    put(1, 0, 1);
    put(1, 2, 2);
  }

  void put(size_t operand, int64_t cell, float value) {
    TensorState one = seen.tensors[operand];
    static_cast<Layout&>(one) = {{}, {}, cell};
    seen.replace(with_elements(one, std::bit_cast<std::array<uint8_t, sizeof value>>(value)));
  }
  Divergences effects() const { return compare(expected_after(op, before, right, {}), seen, {}); }
  std::vector<Element> output_in(const Snapshot& after) const {
    return values_at(after, outputs_of(op, after)).at(0).elements;
  }

  Program program = parse_case(
                        "stridefuzz 1\nschema: lib::copy(Tensor x, *, Tensor(a!) out) -> ()\ns = storage(float32, 2); "
                        "x = input(s, [2], [1])\n"
                        "o = storage(float32, 3); out = input(o, [2], [2]); lib::copy(x, out=out)")
                        .program;
  const Op& op = *program.calls.back().op;
  Snapshot before;
  Snapshot right;
  Snapshot seen;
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
  seen.tensors[1].strides = {1};
  ASSERT_EQ(effects().size(), 1);
  EXPECT_EQ(effects()[0].kind, Kind::Strides);
}

TEST_F(CopyToGaps, PlainValuesLeaveTheOutAndTheLayouts) {
  const Snapshot plain = with_plain_values(before);
  EXPECT_NE(packed(plain.tensors[0]), packed(before.tensors[0]));
  EXPECT_EQ(packed(plain.tensors[1]), packed(before.tensors[1]));
  EXPECT_EQ(plain.tensors[1].strides, before.tensors[1].strides);
}

TEST_F(CopyToGaps, HasTheSameLayoutsAndValuesInFloat64) {
  const Snapshot wide = varied(seen, {.in_float64 = true});
  EXPECT_EQ(wide.tensors[1].dtype, DType::Float64);
  EXPECT_EQ(wide.tensors[1].strides, before.tensors[1].strides);
  EXPECT_EQ(output_in(wide), output_in(right));
}

}  // namespace
}  // namespace stridefuzz
