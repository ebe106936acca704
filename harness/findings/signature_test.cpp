#include "harness/findings/signature.h"

#include <gtest/gtest.h>

#include "harness/program/parser.h"

namespace stridefuzz {
namespace {

Signature hit(const std::string& call, Kind kind) {
  const Program program =
      parse_case("stridefuzz 1\ns = storage(float32, 9)\nx = input(s, sizes=[2, 1], strides=[3, 5])\n" + call).program;
  return signature_of(*program.calls.back().op, kind, features_of(program, 2, {}));
}

// On a target that is observed at the end.
Signature whole_hit(const std::string& calls, Kind kind, const std::string& detail = "") {
  const Program program =
      parse_case("stridefuzz 1\ns = storage(float32, 6)\nx = input(s, sizes=[4], strides=[1])\n" + calls).program;
  return signature_of_hit(program, {program.calls.size() - 1, kind, detail}, Style::Whole, {});
}

TEST(Signature, ARefusalMatchesOnlyItsOwnMessage) {
  const Signature known = parse_signature("view refuses says:shape-is-invalid");
  const auto refused = [](const std::string& message) {
    return whole_hit("view(x, [2, 2])", Kind::Refuses, "the program is refused: " + message);
  };
  EXPECT_TRUE(known.matches(refused("RuntimeError: Shape '[2, 2]' is invalid for input of size 3")));
  EXPECT_FALSE(known.matches(refused("RuntimeError: view size is not compatible")));
  EXPECT_EQ(to_text(known), "view refuses says:shape-is-invalid");
  EXPECT_EQ(finding_id("lazy", known), finding_id("lazy", parse_signature("view refuses")));
}

TEST(Signature, AFindingOfOneUseExcusesNoneOfAnother) {
  const auto matches = [](std::string_view known, const std::string& settings) {
    return parse_signature(known).matches(whole_hit(settings + "\nneg(x)", Kind::Values));
  };
  EXPECT_TRUE(matches("neg values", "spelling: public"));
  EXPECT_FALSE(matches("neg values", "backward: gapped"));
  EXPECT_FALSE(matches("neg values", "again: layouts"));
  EXPECT_TRUE(matches("neg values with:backward", "backward: gapped"));
  EXPECT_FALSE(matches("neg values with:backward", ""));
  EXPECT_FALSE(matches("neg values with:in_dims=last", "in_dims: second"));
  EXPECT_EQ(to_text(parse_signature("neg values with:out_dim=last")), "neg values with:out_dim=last");
}

TEST(Signature, TellsHowACallRelatesToItsProgram) {
  const auto matches = [](const std::string& known, const std::string& calls) {
    return parse_signature(known).matches(whole_hit(calls, Kind::Values));
  };
  EXPECT_TRUE(matches("resize_ values self:input", "resize_(x, [2])"));
  EXPECT_FALSE(matches("resize_ values self:input", "y = neg(x)\nresize_(y, [2])"));
  EXPECT_TRUE(matches("resize_ values self:aliased", "y = slice(x)\nresize_(y, [2])"));
  EXPECT_FALSE(matches("resize_ values self:aliased", "resize_(x, [2])"));
  EXPECT_TRUE(matches("as_strided values self:partial result:outside", "as_strided(x, [2], [4])"));
  EXPECT_FALSE(matches("as_strided values result:outside", "as_strided(x, [2], [3])"));
  EXPECT_FALSE(matches("as_strided values self:partial", "y = neg(x)\nas_strided(y, [2], [3])"));
  EXPECT_TRUE(matches("*write values after unfold result:fewer", "w = unfold(x, 0, 1, 2)\nneg_(w)"));
  EXPECT_FALSE(matches("*write values after unfold result:fewer", "w = unfold(x, 0, 2, 2)\nneg_(w)"));
}

TEST(Signature, TouchingMissingBytesExplainsTheCrashOfAnyInvalidCallOnThem) {
  const Signature known = parse_signature("* out-of-bounds refused:touches-missing-bytes");
  EXPECT_TRUE(known.matches(parse_signature("to.dtype crash self:past-storage refused:wrong-rank-for-format")));
  EXPECT_FALSE(known.matches(parse_signature("to.dtype crash refused:wrong-rank-for-format")));
  EXPECT_FALSE(known.matches(parse_signature("alias crash self:past-storage")));
}

TEST(Signature, NamesWhatIsUnusualAboutACall) {
  const Signature signature = hit("select(x, 0, -3)", Kind::Accepts);
  EXPECT_EQ(
      to_text(signature),
      "select.int accepts self:rank>=2 self:size-1 self:non-contiguous self:free-strides self:non-dense self:gapped "
      "self:spare-storage dim:zero index:negative index:beyond-dim refused:index-out-of-range");
  EXPECT_EQ(parse_signature(to_text(signature)), signature);
}

TEST(Signature, MatchesOnlyItsOwnOpKindAndFeatures) {
  const Signature known = parse_signature("slice.Tensor shape step:huge");
  EXPECT_TRUE(known.matches(hit("slice(x, step=2**62)", Kind::Shape)));
  EXPECT_FALSE(known.matches(hit("slice(x, step=2)", Kind::Shape)));
  EXPECT_FALSE(known.matches(hit("slice(x, step=2**62)", Kind::Values)));
  EXPECT_FALSE(known.matches(hit("slice_copy(x, step=2**62)", Kind::Shape)));
}

// Users keep ids in their trackers.
TEST(Signature, AnIdIsStableAndIgnoresDetails) {
  EXPECT_EQ(finding_id("eager", parse_signature("slice.Tensor refuses step:huge step:beyond-dim step:several")),
            "eager-slice.Tensor-c65146");
  EXPECT_EQ(finding_id("eager", parse_signature("slice.Tensor refuses step:huge step:beyond-dim")),
            "eager-slice.Tensor-c65146");
}

TEST(Signature, AnUnknownWordIsAnError) {
  for (const char* text :
       {"", "slise shape", "t shaped", "t shape self:odd", "t shape step:huge", "t shape says:no", "t refuses says:"}) {
    EXPECT_THROW(parse_signature(text), InputError) << text;
  }
}

}  // namespace
}  // namespace stridefuzz
