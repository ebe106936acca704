#include "harness/findings/triage.h"

#include <gtest/gtest.h>

#include "harness/program/parser.h"
#include "harness/program/printer.h"

namespace stridefuzz {
namespace {

// What a made-up target shows of a call with these features: 0 if it is right, and otherwise its wrong value.
using Bug = std::function<int(const Op&, const Features&)>;

int sound(const Op& /*op*/, const Features& /*features*/) { return 0; }

Bug flip_with(Feature feature, int value = 1) {
  return [=](const Op& op, const Features& features) { return op.name == "flip" && features.has(feature) ? value : 0; };
}

Bug both(const Bug& a, const Bug& b) {
  return [=](const Op& op, const Features& features) { return a(op, features) + b(op, features); };
}

Program flip_of(const std::string& layout) {
  return parse_case("stridefuzz 1\ns = storage(float32, 9)\nx = input(s, " + layout + ")\nflip(x, [0])\n").program;
}

constexpr auto kGappedAtOffset = "[3], [2], 1";

class TriageTest : public testing::Test, private Testbed {
 protected:
  // By the name of a target; "baseline" for the baseline.
  std::map<std::string, Bug> bugs_;
  bool only_in_a_batch_ = false;
  bool is_baseline_spoilt_ = false;  // it then shows its bug only in a fresh process

  void start(std::string_view name, Baseline baseline) {
    target_ = &target_named(name);
    findings_.emplace(*target_, Labels{.target = target_->name}, std::vector<std::string>{});
    triage_.emplace(TriageSettings{target_, target_->tuning, Budget::small(), baseline, "1.0", "python"},
                    static_cast<Testbed&>(*this), *findings_,
                    [this](const Diagnosis& diagnosis) { return findings_->file(diagnosis).position; });
  }

  void accept(std::string_view target, const std::string& signature, const Program& program) {
    const Case saved{program, {.target = std::string(target), .signature = signature, .seen = "1.0"}};
    findings_->add({.id = "accepted",
                    .target = &target_named(target),
                    .witnesses = {{parse_signature(signature), saved}},
                    .accepted = true});
  }

  // The status of its finding, and that finding's signature.
  std::string examine(const Program& program, const std::vector<Program>& mates = {}) {
    std::vector<Program> batch = mates;
    batch.push_back(program);
    const Verdict verdict = run(Side::Subject, *target_, batch, {}).back();
    const Hit hit = hits_of(program, verdict, *target_, Budget::small()).at(0);
    const Triage::Outcome outcome = triage_->examine(hit, Triage::Effort::Prove, {mates, mates.size()});
    if (outcome.result == Triage::Result::EagerShowsTheSame) return "eager's";
    const Finding& finding = findings_->all().at(outcome.finding);
    return std::string(name_of(finding.status)) + " " + to_text(finding.head().signature);
  }

  void screen(const Program& program) {
    triage_->screen({&program, 1}, run(Side::Subject, *target_, {&program, 1}, {}), 1);
  }

  const std::deque<Finding>& findings() const { return findings_->all(); }

 private:
  std::vector<Verdict> run(Side side, const Target& target, std::span<const Program> programs,
                           Conditions conditions) override {
    const bool is_spoilt = side == Side::Baseline && is_baseline_spoilt_ && !conditions.fresh;
    const auto bug = is_spoilt ? bugs_.end() : bugs_.find(side == Side::Baseline ? "baseline" : target.name);
    std::vector<Verdict> verdicts;
    for (const Program& program : programs) {
      const size_t last = program.calls.size() - 1;
      const Features features = features_of(program, last, Budget::small());
      const bool may_show = features.reason().empty() && (!only_in_a_batch_ || programs.size() > 1);
      const int value = bug != bugs_.end() && may_show ? bug->second(*program.calls[last].op, features) : 0;
      Verdict& verdict = verdicts.emplace_back(Verdict{{}, true});
      if (value != 0) {
        verdict.divergences.push_back({last, Kind::Values, "it holds " + std::to_string(value), false, "",
                                       Aspect::Elements, 0, static_cast<uint64_t>(value)});
      }
    }
    return verdicts;
  }

  std::vector<Program> nested_calls(const Target& /*target*/, const Program& /*program*/,
                                    Conditions /*conditions*/) override {
    return {};
  }

  const Target* target_ = nullptr;
  std::optional<FindingList> findings_;
  std::optional<Triage> triage_;
};

TEST_F(TriageTest, WhatTheBaselineShowsTooIsKnown) {
  bugs_ = {{"decomp", flip_with(Feature::Offset)}, {"baseline", flip_with(Feature::Offset)}};
  start("decomp", Baseline::Given);
  EXPECT_EQ(examine(flip_of(kGappedAtOffset)), "known flip values in decomp");
}

TEST_F(TriageTest, NothingIsNewBeforeAFreshBaselineHasBeenAsked) {
  bugs_ = {{"decomp", flip_with(Feature::Offset)}, {"baseline", flip_with(Feature::Offset)}};
  is_baseline_spoilt_ = true;
  start("decomp", Baseline::Given);
  EXPECT_EQ(examine(flip_of(kGappedAtOffset)), "known flip values in decomp");
}

TEST_F(TriageTest, AnotherObservationThanTheBaselinesIsNewWhateverSignatureFits) {
  bugs_ = {{"decomp", flip_with(Feature::Offset, 2)}, {"baseline", flip_with(Feature::Offset)}};
  start("decomp", Baseline::Given);
  accept("decomp", "flip values self:offset", flip_of("[2], [1], 1"));
  EXPECT_EQ(examine(flip_of(kGappedAtOffset)), "new flip values in decomp");
}

TEST_F(TriageTest, MinimizingDoesNotSlideIntoTheBaselinesBug) {
  bugs_ = {{"decomp", both(flip_with(Feature::Offset), flip_with(Feature::Gapped, 10))},
           {"baseline", flip_with(Feature::Offset)}};
  start("decomp", Baseline::Given);
  EXPECT_EQ(examine(flip_of(kGappedAtOffset)), "new flip values in decomp");
  const Program& minimized = findings().at(0).head().saved.program;
  EXPECT_TRUE(features_of(minimized, minimized.calls.size() - 1, Budget::small()).has(Feature::Gapped));
}

TEST_F(TriageTest, GarbageOnBothSidesIsTheSame) {
  int runs = 0;
  const Bug garbage = [&](const Op&, const Features&) { return ++runs; };
  bugs_ = {{"decomp", garbage}, {"baseline", garbage}};
  start("decomp", Baseline::Given);
  EXPECT_EQ(examine(flip_of(kGappedAtOffset)), "known flip values in decomp");
}

TEST_F(TriageTest, WhatOnlyTheBaselineShowsIsFixed) {
  bugs_ = {{"decomp", sound}, {"baseline", flip_with(Feature::Offset)}};
  start("decomp", Baseline::Given);
  screen(flip_of("[2], [1]"));
  EXPECT_TRUE(findings().empty());
  screen(flip_of(kGappedAtOffset));
  EXPECT_EQ(findings().at(0).status, FindingStatus::Fixed);
}

TEST_F(TriageTest, ARefusalInOtherWordsIsNotTheBaselines) {
  const Divergence refusal{0, Kind::Refuses, "the call is refused: size 3 is odd", false, "", Aspect::Refusal};
  Divergence other = refusal;
  other.detail = "the call is refused: size 5 is odd";
  EXPECT_TRUE(without_the_same({refusal}, {other}).empty());
  other.detail = "the call is refused: no kernel";
  EXPECT_FALSE(without_the_same({refusal}, {other}).empty());
}

TEST_F(TriageTest, AHuntKnowsAnAcceptedSignatureWhileItsCaseDiverges) {
  bugs_ = {{"decomp", flip_with(Feature::Offset)}};
  start("decomp", Baseline::None);
  accept("decomp", "flip values in decomp", flip_of("[2], [1], 1"));
  EXPECT_EQ(examine(flip_of(kGappedAtOffset)), "known flip values in decomp");
}

TEST_F(TriageTest, AFindingWhoseCaseAgreesExcusesNothing) {
  bugs_ = {{"decomp", flip_with(Feature::Gapped)}};
  start("decomp", Baseline::None);
  accept("decomp", "flip values in decomp", flip_of("[2], [1], 1"));
  EXPECT_EQ(examine(flip_of(kGappedAtOffset)), "new flip values in decomp");
}

TEST_F(TriageTest, ACaseWithTheSignatureOfAnEarlierReleaseIsStillKnown) {
  bugs_ = {{"decomp", flip_with(Feature::Offset)}};
  start("decomp", Baseline::None);
  accept("decomp", "flip values self:offset", flip_of("[2], [1], 1"));
  EXPECT_TRUE(examine(flip_of(kGappedAtOffset)).starts_with("known"));
}

TEST_F(TriageTest, EagerExcusesOnlyTheSameObservation) {
  bugs_ = {{"decomp", flip_with(Feature::Offset)}, {"eager", flip_with(Feature::Offset)}};
  start("decomp", Baseline::None);
  EXPECT_EQ(examine(flip_of(kGappedAtOffset)), "eager's");
  bugs_["decomp"] = flip_with(Feature::Offset, 2);
  EXPECT_EQ(examine(flip_of(kGappedAtOffset)), "new flip values in decomp");
}

TEST_F(TriageTest, ALowerLayerExcusesOnlyTheSameObservation) {
  bugs_ = {{"aot-eager", flip_with(Feature::Offset)}, {"functionalize", flip_with(Feature::Offset)}};
  start("aot-eager", Baseline::None);
  accept("functionalize", "flip values in functionalize", flip_of("[2], [1], 1"));
  EXPECT_EQ(examine(flip_of(kGappedAtOffset)), "known flip values in functionalize");
  bugs_["aot-eager"] = flip_with(Feature::Offset, 2);
  EXPECT_EQ(examine(flip_of(kGappedAtOffset)), "new flip values in aot-eager");
}

TEST_F(TriageTest, WhatShowsOnlyInABatchIsAFindingAboutTheSmallestSuchBatch) {
  bugs_ = {{"decomp", flip_with(Feature::Offset)}};
  only_in_a_batch_ = true;
  start("decomp", Baseline::None);
  EXPECT_TRUE(examine(flip_of(kGappedAtOffset), std::vector(5, flip_of("[2], [1]"))).starts_with("new flip values"));
  const Case saved = parse_case(print_case(findings().at(0).head().saved));
  EXPECT_EQ(programs_of(saved), (std::vector{flip_of("[2], [1]"), flip_of(kGappedAtOffset)}));
}

}  // namespace
}  // namespace stridefuzz
