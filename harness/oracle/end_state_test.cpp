#include "harness/oracle/end_state.h"

#include <gtest/gtest.h>

#include "harness/oracle/staging.h"
#include "harness/program/parser.h"
#include "reference/model/dense_strides.h"

namespace stridefuzz {
namespace {

struct EndStateOf {
  explicit EndStateOf(const std::string& calls) {
    program = parse_case(
                  "stridefuzz 1\nschema: lib::blur(Tensor x) -> Tensor\n"
                  "s = storage(float32, 4); x = input(s, [2, 2], [2, 1])\n" +
                  calls)
                  .program;
    for (Call& call : program.calls) {
      if (!call.op->has_rule()) call.results = {{contiguous_layout({2, 2}), DType::Float32, false, false, 1}};
    }
    end = end_state_of(program, 0, &on_eager, {}, reference);
  }

  Program program;
  Snapshot on_eager{.tensors = std::vector<TensorState>(1)};
  Interpreter reference;
  EndState end;
};

TEST(EndState, OnlyWhatComesFromACallWithoutARuleIsLeftToEager) {
  const EndStateOf of("y = lib::blur(x); a = t(y); b = neg(x); return [a, b]");
  EXPECT_EQ(of.end.outputs, Outputs{2});
  EXPECT_EQ(of.end.expected.tensors[2].strides, (Ints{1, 2}));
  EXPECT_EQ(of.end.expected.tensors[3].promised, Promised::Layout);
}

TEST(EndState, TheCellsBesideSuchAWriteStayExact) {
  const EndStateOf of("y = lib::blur(x); row = select(y, 0, 0); part = select(x, 0, 1); copy_(part, row)");
  EXPECT_EQ(of.end.outputs, Outputs{1});
  const std::span<const uint8_t> defined = of.end.expected.tensors[0].storage.defined;
  EXPECT_EQ(std::ranges::count(defined.first(8), 0xff), 8);
  EXPECT_EQ(std::ranges::count(defined.last(8), 0), 8);
}

TEST(EndState, WhatIsComputedFromUninitialisedMemoryIsFree) {
  EXPECT_EQ(EndStateOf("e = empty_like(x); y = lib::blur(e); return y").end.is_free, std::vector{true});
  EXPECT_EQ(EndStateOf("e = zeros_like(x); y = lib::blur(e); return y").end.is_free, std::vector{false});
}

TEST(Staging, KeepsTheCallsAfterOneWithoutARule) {
  EndStateOf of("y = lib::blur(x); mul_(y, 2); z = lib::blur(y); a = t(z); return a");
  EXPECT_EQ(stage(of.program, target_named("inductor"), {}).program, of.program);
  for (Call& call : of.program.calls) call.results.clear();
  EXPECT_EQ(stage(of.program, target_named("inductor"), {}).program, of.program);
}

}  // namespace
}  // namespace stridefuzz
