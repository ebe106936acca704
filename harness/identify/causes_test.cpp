#include "harness/identify/causes.h"

#include <gtest/gtest.h>

namespace stridefuzz {
namespace {

std::string cause(std::string_view target, std::string_view text, const std::string& origin = "",
                  const std::string& message = "expected src to have a size") {
  const Signature signature = parse_signature(text);
  Divergence divergence{0, signature.kind, "the call is refused: " + message};
  divergence.origin = origin;
  return cause_of(signature, divergence, target_named(target), target);
}

TEST(Causes, ElementwiseOpsShareTheirOrderOfUnitDims) {
  EXPECT_NE(cause("fake", "threshold cosmetic"), "");
  EXPECT_EQ(cause("fake", "threshold cosmetic"), cause("fake", "copysign.Scalar cosmetic"));
  EXPECT_NE(cause("fake", "threshold cosmetic"), cause("fake", "view cosmetic"));
  EXPECT_NE(cause("fake", "threshold cosmetic"), cause("fake", "threshold strides"));
}

TEST(Causes, GradientsOfViewsShareTheirChecks) {
  EXPECT_EQ(cause("decomp", "slice_backward refuses grad_output:0-d", "one"),
            cause("decomp", "select_backward refuses", "other"));
  EXPECT_NE(cause("decomp", "cat refuses", "one"), cause("decomp", "roll refuses", "other"));
}

TEST(Causes, AsStridedOnPartOfAStorageIsOneCauseHoweverItShows) {
  const std::string values = cause("lazy", "as_strided values self:offset");
  EXPECT_EQ(values, cause("lazy", "as_strided_ refuses self:spare-storage"));
  EXPECT_EQ(values, cause("lazy", "as_strided_ refuses self:aliased after *view self:spare-storage"));
  EXPECT_NE(values, cause("lazy", "as_strided refuses self:empty"));
  const auto is_grouped_after_a_write = [](std::string_view target) {
    return cause(target, "as_strided values self:offset") ==
           cause(target, "as_strided values after *write self:offset");
  };
  EXPECT_TRUE(is_grouped_after_a_write("lazy"));
  EXPECT_FALSE(is_grouped_after_a_write("functionalize"));
}

TEST(Causes, SettingIsOneCauseWhicheverLayerFailsFirst) {
  const auto at = [](std::string_view layer, std::string_view text) {
    return cause_of(parse_signature(text), {0, Kind::Values, ""}, target_named("aot-eager"), layer);
  };
  EXPECT_EQ(at("functionalize", "set_ values"), at("aot-eager", "set_ values"));
  EXPECT_NE(at("functionalize", "*copy values after *write"), at("aot-eager", "*copy values after *write"));
}

TEST(Causes, AnOpThatForgetsScalarsIsOneCauseHoweverItShows) {
  const std::string refusal = cause("decomp", "unfold_backward refuses grad_in:0-d", "", "Dimension out of range");
  EXPECT_EQ(refusal, cause("decomp", "unfold_backward shape input_sizes:0-d"));
  EXPECT_NE(refusal, cause("decomp", "slice_backward shape grad_output:0-d"));
}

TEST(Causes, OutsAreResizedInOnePlace) {
  EXPECT_NE(cause("decomp", "sub.out values out:resized"), "");
  EXPECT_EQ(cause("decomp", "sub.out values out:resized"), cause("decomp", "where.self_out values out:resized"));
}

TEST(Causes, AChangeOfLayoutIsBlamedForAWritesLayoutOnlyOnAnInput) {
  const std::string plain = cause("aot-eager", "*write cosmetic after *copy");
  EXPECT_EQ(plain, cause("aot-eager", "*write cosmetic after transpose_ after *copy"));
  EXPECT_NE(plain, cause("aot-eager", "*write cosmetic after transpose_ self:input"));
}

TEST(Causes, ALoneWriteHasTheLayoutOfTheFunctionalOpOnlyWhereItIsFunctionalized) {
  const auto is_grouped = [](std::string_view target) {
    return cause(target, "sub_.Tensor strides") == cause(target, "*copy strides after *write");
  };
  EXPECT_TRUE(is_grouped("functionalize"));
  EXPECT_FALSE(is_grouped("meta"));
}

}  // namespace
}  // namespace stridefuzz
