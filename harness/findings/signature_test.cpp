#include "harness/findings/signature.h"

#include <gtest/gtest.h>

#include "harness/findings/hazard.h"
#include "harness/program/parser.h"

namespace stridefuzz {
namespace {

Program on_a_vector(const std::string& calls) {
  return parse_case("stridefuzz 1\ns = storage(float32, 4); x = input(s, [4], [1]); " + calls).program;
}

std::string signed_as(const std::string& calls, const Divergence& divergence, std::string_view target) {
  return to_text(signature_of(symptom_of_case(on_a_vector(calls), divergence, target_named(target)), target));
}

TEST(Signature, AnOpSharesItsKernelWithItsInPlaceAndOutForms) {
  for (const char* call : {"neg(x)", "neg_(x)", "y = t(x); neg.out(y, out=x)"})
    EXPECT_EQ(signed_as(call, {.kind = Kind::Values}, "eager"), "neg values in eager");
}

TEST(Signature, NamesTheReferencesReasonOrTheFunctionThatRaised) {
  EXPECT_EQ(signed_as("view(x, [3])", {.kind = Kind::Accepts}, "fake"),
            signed_as("reshape(x, [3])", {.kind = Kind::Accepts}, "fake"));
  EXPECT_NE(signed_as("view(x, [3])", {.kind = Kind::Accepts}, "fake"),
            signed_as("select(x, 0, 9)", {.kind = Kind::Accepts}, "fake"));
  EXPECT_EQ(signed_as("neg(x)", {.kind = Kind::Refuses, .origin = "utils.py: check"}, "fake"),
            "raised-by:utils.py:check refuses in fake");
}

TEST(Signature, ACompiledProgramHasTheOpsThatMinimizingCouldNotReplace) {
  const std::string calls = "w = unfold(x, 0, 1, 2); add_(w, 1)";
  EXPECT_EQ(signed_as(calls, {.kind = Kind::Values}, "inductor"), "unfold values in inductor");
  EXPECT_EQ(signed_as("add_(x, 1)", {.kind = Kind::Values}, "inductor"), "a-write values in inductor");
  const Target& target = target_named("inductor");
  const Symptom of_case = symptom_of_case(on_a_vector(calls), {.kind = Kind::Values}, target);
  const auto fits = [&](const std::string& hit, Kind kind) {
    return of_case.fits(symptom_of_hit(on_a_vector(hit), {.kind = kind}, target));
  };
  EXPECT_TRUE(fits("y = neg(x); w = unfold(y, 0, 2, 1); zero_(w)", Kind::Values));
  EXPECT_FALSE(fits("w = unfold(x, 0, 2, 1); neg(w)", Kind::Values));
  EXPECT_FALSE(fits(calls, Kind::Shape));
}

TEST(Signature, WhereNoOpIsNeededTheLayoutsOfTheInputsTellFindingsApart) {
  const Divergence wrong{.kind = Kind::Values};
  const std::string negative = "n = input(s, [2], [1], neg=True); ";
  const std::string gapped = "g = input(s, [2], [2]); ";
  EXPECT_EQ(signed_as(gapped + "alias(g)", wrong, "inductor"), "a-view+gapped-input values in inductor");
  EXPECT_EQ(signed_as(negative + "alias(n)", wrong, "roundtrip"), "negative-input values in roundtrip");
  const Target& target = target_named("roundtrip");
  const Symptom of_case = symptom_of_case(on_a_vector(negative + "alias(n)"), wrong, target);
  EXPECT_TRUE(of_case.fits(symptom_of_hit(on_a_vector(negative + gapped + "add_.Tensor(g, n)"), wrong, target)));
  EXPECT_FALSE(of_case.fits(symptom_of_hit(on_a_vector(gapped + "alias(g)"), wrong, target)));
}

TEST(Signature, ItsTextReadsBack) {
  const std::string text = "clone+unfold values in inductor for backward without buffer reuse";
  EXPECT_EQ(to_text(parse_signature(text)), text);
  EXPECT_FALSE(parse_signature("*write values after unfold result:fewer").is_computed());
  EXPECT_THROW(parse_signature("slice wrong"), InputError);
}

TEST(Signature, AnIdCanNameAFileAndDoesNotDependOnChance) {
  const std::string id = finding_id("compile:mine", parse_signature("lib::op crash in eager"));
  EXPECT_EQ(id, finding_id("compile:mine", parse_signature("lib::op out-of-bounds in eager")));
  EXPECT_TRUE(id.starts_with("compile-mine-lib--op-"));
}

TEST(Hazard, CoversOnlyCallsThatAreAsUnusualAsItsCase) {
  const Hazard::Like like = hazard_of(on_a_vector("slice(x, 0, 0, 4, 2**62)"), target_named("eager")).value().calls[0];
  const auto covers = [&](const std::string& calls) {
    const Program program = on_a_vector(calls);
    return like.applies_to(*program.calls.back().op, features_of(program, program.calls.size() - 1, {}));
  };
  EXPECT_TRUE(covers("y = unsqueeze(x, 0); slice(y, 0, 0, 4, 2**61)"));
  EXPECT_FALSE(covers("slice(x, 0, 0, 4, 2)"));
}

}  // namespace
}  // namespace stridefuzz
