#include "harness/oracle/twin.h"

#include <gtest/gtest.h>

#include "harness/program/parser.h"
#include "reference/model/dense_strides.h"

namespace stridefuzz {
namespace {

using Elements = std::vector<Element>;

// A kernel of one operand and one result, which gets the operand and the byte that fresh memory holds.
using MapKernel = std::function<Elements(const TensorState&, uint8_t)>;

Divergences judge_kernel(const MapKernel& kernel, const std::string& layout = "[1, 2]", LastTwin* last = nullptr) {
  const Program program = parse_case(
                              "stridefuzz 1\nschema: lib::map(Tensor x) -> Tensor\n"
                              "s = storage(float32, 4, values=[1.5, 2.5, 3.5, 4.5]); x = input(s, [2, 2], " +
                              layout + "); lib::map(x)")
                              .program;
  Interpreter reference;
  reference.run(program, program.calls.size() - 1);
  const Perform perform = [&](const Snapshot& operands, CallConditions conditions) {
    Snapshot after = operands;
    const TensorState& x = operands.tensors[0];
    add_operand(after, {contiguous_layout(x.sizes), x.dtype}, bytes_of({x.dtype, kernel(x, conditions.fill)}));
    std::swap(after.tensors[0], after.tensors[1]);
    after.result_count = 1;
    return after;
  };
  Monitor monitor;
  TwinCheck check(program.calls.back(), operands_of(program.calls.back(), reference).value(), perform, {}, 1, monitor,
                  last);
  EXPECT_EQ(check.excuse(), "");
  return check.judge(perform(check.before(), check.conditions()), perform);
}

TEST(Twin, AKernelThatFollowsStridesAgrees) {
  EXPECT_TRUE(judge_kernel([](const TensorState& x, uint8_t) { return values_of(x).elements; }).empty());
}

TEST(Twin, AKernelThatIgnoresStridesDiverges) {
  const Divergences found = judge_kernel([](TensorState x, uint8_t) {
    x.strides = contiguous_layout(x.sizes).strides;
    return values_of(x).elements;
  });
  ASSERT_EQ(found.size(), 1);
  EXPECT_EQ(found[0].detail, "element 1 of the result is 2.5; expected 3.5");
}

TEST(Twin, ItServesAgainOnlyForTheSameElements) {
  int on_plain_operands = 0;
  const auto kernel = [&](const TensorState& x, uint8_t fill) {
    on_plain_operands += fill != 0 && x.storage.nbytes == 16 ? 1 : 0;
    return values_of(x).elements;
  };
  LastTwin last;
  EXPECT_TRUE(judge_kernel(kernel, "[1, 2]", &last).empty());
  EXPECT_TRUE(judge_kernel(kernel, "[1, 2]", &last).empty());
  EXPECT_EQ(on_plain_operands, 1);
  EXPECT_TRUE(judge_kernel(kernel, "[1, 1]", &last).empty());
  EXPECT_EQ(on_plain_operands, 2);
}

TEST(Twin, RoundingInAnotherOrderAgrees) {
  const auto kernel = [](const TensorState& x, uint8_t) {
    Elements elements = values_of(x).elements;
    for (Element& each : elements) each *= is_contiguous(x) ? 1 : 1 + 0x1p-22L;
    return elements;
  };
  EXPECT_TRUE(judge_kernel(kernel).empty());
}

TEST(Twin, AnElementThatIsNeverWrittenDiverges) {
  const Divergences found = judge_kernel([](const TensorState& x, uint8_t fill) {
    Elements elements = values_of(x).elements;
    elements.back() = fill;
    return elements;
  });
  ASSERT_EQ(found.size(), 1);
  EXPECT_EQ(found[0].detail, "element 3 of the result is left unwritten on contiguous operands");
}

}  // namespace
}  // namespace stridefuzz
