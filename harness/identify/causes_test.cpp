#include "harness/identify/causes.h"

#include <gtest/gtest.h>

namespace stridefuzz {
namespace {

std::string cause(std::string_view target, std::string_view text, const std::string& origin = "") {
  const Signature signature = parse_signature(text);
  Divergence divergence{0, signature.kind, "the call is refused: expected src to have a size"};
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
  EXPECT_EQ(cause("decomp", "slice_backward refuses", "one"), cause("decomp", "select_backward refuses", "other"));
  EXPECT_NE(cause("decomp", "cat refuses", "one"), cause("decomp", "roll refuses", "other"));
}

TEST(Causes, AsStridedOnPartOfAStorageIsOneCauseHoweverItShows) {
  const std::string values = cause("lazy", "as_strided values self:offset");
  EXPECT_EQ(values, cause("lazy", "as_strided_ refuses self:spare-storage"));
  EXPECT_EQ(values, cause("lazy", "as_strided_ refuses self:aliased after *view self:spare-storage"));
  EXPECT_NE(values, cause("lazy", "as_strided values after *write self:offset"));
  EXPECT_NE(values, cause("lazy", "as_strided refuses"));
}

TEST(Causes, AnOpThatForgetsScalarsIsOneCauseHoweverItShows) {
  const std::string refusal = cause("decomp", "unfold_backward refuses grad_in:0-d");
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
