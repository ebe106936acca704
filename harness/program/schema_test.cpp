#include "harness/program/schema.h"

#include <gtest/gtest.h>

#include "harness/program/encoding.h"
#include "harness/program/op_table.h"
#include "harness/program/parser.h"
#include "harness/program/printer.h"

namespace stridefuzz {
namespace {

constexpr std::string_view kEveryType = R"(stridefuzz 1
threads: 3
schema: lib::all_types.out(Tensor x, Tensor?[] at, SymInt[2] pad=1, float[]? by=None, bool[2] mask=[True, False], str how="a,b", Generator? generator=None, *, ScalarType? dtype=4, Tensor(a!)[] out) -> ()
s = storage(float32, 2)
x = input(s, sizes=[2], strides=[1])
lib::all_types.out(x, [None, x], [0, -1], [0.5, inf], [False, False], "say \"#\" \\", dtype=None, out=[x])
)";

TEST(Schema, GivesParametersTheirTypesAndDefaults) {
  const std::vector<Param>& params = parse_case(kEveryType).program.calls.back().op->params;
  ASSERT_EQ(params.size(), 9);
  EXPECT_EQ(params[2].fallback, Arg(Ints{1, 1}));
  EXPECT_EQ(params[5].fallback, Arg(std::string("a,b")));
  EXPECT_EQ(params[7].fallback, Arg(DType::Int64));
  EXPECT_TRUE(params[8].is_out());
  EXPECT_FALSE(params[0].written);
}

TEST(Schema, ACallOfEveryTypeSurvivesBothForms) {
  const Program program = parse_case(kEveryType).program;
  EXPECT_EQ(program.calls.back().args[5], Arg(std::string(R"(say "#" \)")));
  EXPECT_EQ(print_program(program), kEveryType);
  Program decoded;
  ASSERT_TRUE(decode_program(encode_program(program), decoded));
  EXPECT_TRUE(decoded == program);
}

TEST(Schema, TellsViewsAndTypesThatACaseCannotHold) {
  EXPECT_TRUE(schema_of(op_with_schema("lib::pieces(Tensor(a -> *) x) -> Tensor(a)[]")).is_view);
  EXPECT_FALSE(schema_of(op_with_schema("lib::in_place(Tensor(a!) x) -> Tensor(a!)")).is_view);
  EXPECT_EQ(schema_of(op_with_schema("lib::on(Tensor x, Stream s) -> Tensor")).unknown_type, "Stream");
}

TEST(Schema, AStoredOneStillMeansAnOpThatHasOnlyGainedDefaults) {
  const Op& today = op_with_schema("lib::grown(Tensor x, int n=1) -> Tensor");
  EXPECT_EQ(&op_with_schema("lib::grown(Tensor x) -> Tensor"), &today);
  EXPECT_NE(&op_with_schema("lib::grown(Tensor renamed) -> Tensor"), &today);
  EXPECT_EQ(find_any_op("lib::grown"), &today);
}

TEST(Schema, TextThatIsNoneIsBadInput) {
  for (const char* text :
       {"", "lib::f", "lib::f(Tensor x", "lib::f(Tensor x)", "../f(Tensor x) -> ()", "f(Tensor x;y) -> ()"})
    EXPECT_THROW(op_with_schema(text), InputError) << text;
}

TEST(Schema, TheLengthOfAListIsNeverNegative) {
  const Op& op = op_with_schema("lib::odd(Tensor x, int[" + std::string(30, '#') + "] sizes) -> Tensor");
  EXPECT_EQ(schema_of(op).list_lengths[1], 0);
}

}  // namespace
}  // namespace stridefuzz
