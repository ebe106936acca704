#include "harness/identify/signature.h"

#include <gtest/gtest.h>

#include "harness/cases/parser.h"

namespace stridefuzz {
namespace {

Signature hit(const std::string& call, Kind kind) {
  const Program program =
      parse_case("stridefuzz 1\ns = storage(float32, 9)\nx = input(s, sizes=[2, 1], strides=[3, 5])\n" + call).program;
  return signature_of(*program.calls.back().op, kind, features_of(program, 2, {}));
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
  for (const char* text : {"", "slise shape", "t shaped", "t shape self:odd", "t shape step:huge"}) {
    EXPECT_THROW(parse_signature(text), InputError) << text;
  }
}

}  // namespace
}  // namespace stridefuzz
