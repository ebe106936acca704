#include <gtest/gtest.h>

#include "reference/layouts.h"

namespace stridefuzz {
namespace {

struct Example {
  std::string_view op;
  Layout input;
  std::vector<Arg> args;
  Layout result;
  std::string_view refusal = {};
  DType dtype = DType::Float32;
};

Arg n(int64_t value) { return value; }

// One line for each rule at its edges: 0-d, size 0, size 1, and the ends of int64.
std::vector<Example> examples() {
  const Scalar one = Scalar::of_int(1);
  return {
      {"slice.Tensor", {{5}, {1}}, {n(0), n(1), n(5), n(kInt64Max)}, {{1}, {kInt64Max}, 1}},
      {"slice.Tensor", {{3}, {2}}, {n(0), n(7), None{}}, {{0}, {2}, 6}},
      {"slice.Tensor", {}, {}, {}, "has-no-dims"},
      {"select.int", {{2, 3}, {1, 2}, 1}, {n(1), n(-1)}, {{2}, {1}, 5}},
      {"select.int", {{0}, {1}}, {n(0), n(0)}, {}, "index-out-of-range"},
      {"narrow", {{3}, {1}}, {n(0), n(2), n(2)}, {}, "runs-past-the-dim"},
      {"diagonal", {{2, 3}, {3, 1}}, {n(1)}, {{2}, {4}, 1}},
      {"diagonal", {{2, 3}, {3, 1}}, {n(kInt64Min)}, {{0}, {4}, 0}},
      {"unfold", {{1, 0}, {1, 1}}, {n(1), n(0), n(3)}, {{1, 1, 0}, {1, 3, 1}}},
      {"unfold", {}, {n(0), n(1), n(1)}, {{1}, {1}}},
      {"as_strided", {{2}, {1}, 2}, {Ints{4}, Ints{1}, n(0)}, {{4}, {1}, 0}},
      {"as_strided", {{2}, {1}, 2}, {Ints{4}, Ints{1}, n(1)}, {}, "reaches-past-storage"},
      {"as_strided",
       {{2}, {1}},
       {Ints{2}, Ints{1}, n((int64_t{1} << 62) - (int64_t{1} << 44))},
       {},
       "reaches-past-storage"},
      {"as_strided", {{2}, {1}}, {Ints{0}, Ints{1}, n(99)}, {{0}, {1}, 99}},
      {"view", {{2, 3}, {6, 2}}, {Ints{1, -1, 1}}, {{1, 6, 1}, {12, 2, 2}}},
      {"view", {{2, 3}, {1, 2}}, {Ints{6}}, {}, "no-strides-express-it"},
      {"view", {{0, 3}, {3, 1}}, {Ints{-1, 0}}, {}, "size-cannot-be-inferred"},
      {"view", {{0}, {1}}, {Ints{kInt64Max, 2, -1}}, {{kInt64Max, 2, 0}, {2, 1, 1}}},
      {"reshape", {{2, 3}, {1, 2}, 4}, {Ints{6}}, {{6}, {1}, 0}},
      {"flatten.using_ints", {}, {}, {{1}, {1}}},
      {"unsqueeze", {{2, 3}, {1, 2}}, {n(1)}, {{2, 1, 3}, {1, 6, 2}}},
      {"squeeze.dim", {}, {n(-1)}, {}},
      {"expand", {{1, 2}, {7, 1}}, {Ints{1, 3, -1}}, {{1, 3, 2}, {0, 0, 1}}},
      {"movedim.int", {{2, 3, 4}, {12, 4, 1}}, {n(0), n(-1)}, {{3, 4, 2}, {4, 1, 12}}},
      {"split.Tensor", {{0}, {1}}, {n(0)}, {{0}, {1}}},
      {"chunk", {{2}, {1}}, {n(kInt64Max)}, {{1}, {1}}},
      {"view.dtype", {{2, 2}, {4, 1}, 2}, {DType::Float64}, {{2, 1}, {2, 1}, 1}},
      {"view_as_complex", {{1, 2}, {1, 1}}, {}, {{1}, {0}}},
      {"imag", {{2}, {3}, 1}, {}, {{2}, {6}, 3}, {}, DType::Complex64},
      {"clone", {{2, 1}, {1, 2}}, {}, {{2, 1}, {1, 2}}},
      {"clone", {{2, 3}, {1, 4}}, {}, {{2, 3}, {1, 2}}},
      {"clone", {{2, 3, 1, 2}, {6, 2, 2, 1}}, {MemoryFormat::ChannelsLast}, {{2, 3, 1, 2}, {6, 1, 6, 3}}},
      {"threshold", {{2, 1}, {1, 2}}, {one, one}, {{2, 1}, {1, 1}}},
      {"add.Scalar", {{2, 1}, {1, 2}}, {one}, {{2, 1}, {1, 2}}},
      {"add_.Scalar", {{2}, {0}}, {one}, {}, "writes-one-cell-twice"},
      {"fill_.Scalar", {{2}, {0}}, {one}, {{2}, {0}}},
      {"resize_", {{2}, {3}, 1}, {Ints{2, 2}}, {{2, 2}, {2, 1}, 1}},
      {"flip", {}, {Ints{0}}, {}},
      {"constant_pad_nd", {{3}, {2}}, {Ints{-1, 2}}, {{4}, {1}}},
      {"unfold_backward", {}, {Ints{1, 2}, n(1), n(2), n(1)}, {}, "sizes-differ"},
  };
}

TEST(Ops, GiveTheseLayouts) {
  for (Example& example : examples()) {
    SCOPED_TRACE(example.op);
    Layouts layouts;
    example.args.insert(example.args.begin(), layouts.input(example.input, example.dtype));
    const Ref result = layouts.call(example.op, example.args);
    ASSERT_EQ(layouts.outcome(result).reason, example.refusal);
    if (!example.refusal.empty()) continue;
    const Tensor tensor = layouts.tensor(result);
    EXPECT_EQ(tensor.sizes, example.result.sizes);
    EXPECT_EQ(tensor.strides, example.result.strides);
    EXPECT_EQ(tensor.storage_offset, example.result.storage_offset);
  }
}

TEST(Ops, TheFirstOperandDecidesTheOrderOfStrides) {
  Layouts layouts;
  const Ref columns = layouts.input({{2, 3}, {1, 2}});
  const Ref rows = layouts.input({{2, 3}, {3, 1}});
  EXPECT_EQ(layouts.tensor(layouts.call("copysign.Tensor", {columns, rows})).strides, (Ints{1, 2}));
  EXPECT_EQ(layouts.tensor(layouts.call("threshold_backward", {columns, rows, Scalar{}})).strides, (Ints{3, 1}));
}

TEST(Ops, AScatterPartsElementsThatShareACell) {
  Layouts layouts;
  const Ref row = layouts.input({{2}, {1}});
  const auto strides_after = [&](const Layout& self) {
    return layouts.tensor(layouts.call("select_scatter", {layouts.input(self), row, n(0), n(0)})).strides;
  };
  EXPECT_EQ(strides_after({{3, 2}, {1, 2}}), (Ints{1, 3}));
  EXPECT_EQ(strides_after({{3, 2}, {2, 3}}), (Ints{2, 3}));  // interleaved, but apart
}

TEST(Ops, AnOperandThatIsReturnedItselfFollowsLaterChanges) {
  Layouts layouts;
  const Ref x = layouts.input({{2, 3}, {3, 1}});
  layouts.call("t_", {layouts.call("contiguous", {x})});
  EXPECT_EQ(layouts.tensor(x).sizes, (Ints{3, 2}));
}

TEST(Ops, AStrideThatOverflowsIsMarkedAndNeverComputedWith) {
  Layouts layouts;
  const Ref sliced = layouts.call("slice.Tensor", {layouts.input({{2}, {2}}), n(0), None{}, None{}, n(kInt64Max)});
  EXPECT_TRUE(layouts.outcome(sliced).overflowed);
  EXPECT_EQ(layouts.outcome(layouts.call("alias", {sliced})).status, Status::Skipped);
}

TEST(Layouts, SaysWhatIsWrongWithACall) {
  Layouts layouts;
  const Ref x = layouts.input({{2}, {1}});
  EXPECT_THROW(layouts.call("slise", {x}), std::invalid_argument);
  EXPECT_THROW(layouts.call("view", {x}), std::invalid_argument);
  EXPECT_THROW(layouts.call("t", {x, x}), std::invalid_argument);
  EXPECT_THROW(layouts.call("t", {Ref{9, 0}}), std::invalid_argument);
  EXPECT_THROW(layouts.input({{2}, {-1}}), std::invalid_argument);
  EXPECT_THROW(layouts.tensor(layouts.call("view", {x, Ints{3}})), std::out_of_range);
}

}  // namespace
}  // namespace stridefuzz
