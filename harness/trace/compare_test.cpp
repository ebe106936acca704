#include "harness/trace/compare.h"

#include <gtest/gtest.h>

namespace stridefuzz {
namespace {

// One result, over a storage of int8 cells.
Snapshot result_of(const Layout& layout, std::vector<uint8_t> cells) {
  Snapshot snapshot{.result_count = 1, .tensors = {{layout, DType::Int8}}};
  snapshot.tensors[0].storage.own(std::move(cells));
  snapshot.tensors[0].label = "the result";
  return snapshot;
}

std::vector<Kind> kinds_of(const Snapshot& expected, const Snapshot& observed, const Contract& contract = {}) {
  std::vector<Kind> kinds;
  for (const Divergence& divergence : compare(expected, observed, contract)) kinds.push_back(divergence.kind);
  return kinds;
}

using Kinds = std::vector<Kind>;

Snapshot gapped(std::vector<uint8_t> cells = {1, 2, 3}) { return result_of({{2}, {2}}, std::move(cells)); }

TEST(Compare, EqualSnapshotsAgree) { EXPECT_EQ(kinds_of(gapped(), gapped()), Kinds{}); }

TEST(Compare, AGapMustKeepItsValueUnlessItHasNoRightOne) {
  EXPECT_EQ(kinds_of(gapped(), gapped({1, 0, 3})), Kinds{Kind::Values});
  const std::array<uint8_t, 3> defined{0xff, 0, 0xff};
  Snapshot expected = gapped();
  expected.tensors[0].storage.defined = defined;
  EXPECT_EQ(kinds_of(expected, gapped({1, 0, 3})), Kinds{});
}

TEST(Compare, ALayoutIsShapeStridesOrCosmetic) {
  EXPECT_EQ(kinds_of(gapped(), result_of({{1}, {2}}, {1, 2, 3})), Kinds{Kind::Shape});
  EXPECT_EQ(kinds_of(gapped(), result_of({{2}, {1}}, {1, 3, 0})), Kinds{Kind::Strides});
  EXPECT_EQ(kinds_of(result_of({{1}, {1}}, {7}), result_of({{1}, {5}}, {7})), Kinds{Kind::Cosmetic});
}

TEST(Compare, ANoteDoesNotHideWrongValues) {
  const Contract contract{.strides = Severity::Note};
  EXPECT_EQ(kinds_of(gapped(), result_of({{2}, {1}}, {1, 9, 0}), contract), (Kinds{Kind::Values, Kind::Strides}));
}

TEST(Compare, CellsThatAResizedOutCoversDifferentlyAreLaidOnTheResize) {
  const auto with_operand = [](const Layout& out, std::vector<uint8_t> cells, bool is_resized) {
    Snapshot snapshot = result_of(out, cells);
    snapshot.tensors[0].is_resized = is_resized;
    snapshot.tensors.push_back(result_of({{4}, {1}}, std::move(cells)).tensors[0]);
    return snapshot;
  };
  for (const bool is_resized : {false, true}) {
    const Divergences found = compare(with_operand({{2, 2}, {1, 2}}, {1, 3, 2, 4}, is_resized),
                                      with_operand({{2, 2}, {2, 1}}, {1, 2, 3, 4}, false),
                                      {.strides = Severity::Note, .cosmetic = Severity::Note});
    EXPECT_EQ(found.at(0).kind, Kind::Values);
    EXPECT_EQ(found.at(0).of_resized, is_resized);
  }
}

TEST(Compare, WhatTheContractIgnoresIsNotReported) {
  EXPECT_EQ(kinds_of(gapped(), result_of({{2}, {1}}, {1, 3, 0}), {.strides = Severity::Ignored}), Kinds{});
}

TEST(Compare, AResultPastItsStorageIsNotRead) {
  EXPECT_EQ(kinds_of(gapped(), result_of({{2}, {3}}, {1, 2, 3})), (Kinds{Kind::OutOfBounds, Kind::Strides}));
}

TEST(Compare, ACopyInPlaceOfAViewIsAliasing) {
  Snapshot copy = gapped();
  copy.tensors[0].storage.name = 1;
  EXPECT_EQ(kinds_of(gapped(), copy), Kinds{Kind::Aliasing});
}

TEST(Compare, ARefusalIsAResult) {
  const Snapshot runtime{Raised{ErrorClass::Runtime, "no"}};
  const Snapshot index{Raised{ErrorClass::Index, "no"}};
  EXPECT_EQ(kinds_of(gapped(), runtime), Kinds{Kind::Refuses});
  EXPECT_EQ(kinds_of(runtime, gapped()), Kinds{Kind::Accepts});
  EXPECT_EQ(kinds_of(runtime, index), Kinds{Kind::ErrorClass});
  EXPECT_EQ(kinds_of(runtime, Snapshot{Raised{ErrorClass::Runtime, "in other words"}}), Kinds{});
}

TEST(Compare, TwoTargetsShowTheSameOnlyWithTheSameWrongValues) {
  const auto seen = [](std::vector<uint8_t> cells) { return compare(gapped(), gapped(std::move(cells)), {}).front(); };
  EXPECT_TRUE(seen({1, 0, 3}).shows_the_same(seen({1, 0, 3})));
  EXPECT_FALSE(seen({1, 0, 3}).shows_the_same(seen({1, 100, 3})));
  EXPECT_FALSE(seen({1, 0, 3}).shows_the_same(seen({1, 0, 103})));
}

TEST(Compare, HashesAreEqualJustForEqualBytes) {
  const std::array<uint8_t, 1> one{1};
  const std::array<uint8_t, 1> two{2};
  const auto kinds = [](std::vector<StorageHash> hashes) { return kinds_of({}, {.hashes = std::move(hashes)}); };
  EXPECT_EQ(kinds({{one, "a"}, {one, "a"}, {two, "b"}}), Kinds{});
  EXPECT_EQ(kinds({{one, "a"}, {one, "b"}}), Kinds{Kind::Values});
  EXPECT_EQ(kinds({{one, "a"}, {two, "a"}}), Kinds{Kind::Values});
}

}  // namespace
}  // namespace stridefuzz
