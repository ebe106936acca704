#include "harness/oracle/scatter_add.h"

#include <gtest/gtest.h>

#include "harness/program/parser.h"

namespace stridefuzz {
namespace {

std::vector<GradientProbe> probes_for(const std::string& dtype, const std::string& calls) {
  return gradient_probes(parse_case("stridefuzz 1\ns = storage(" + dtype +
                                    ", 5)\nx = input(s, sizes=[3], strides=[1], offset=1)\n" + calls)
                             .program);
}

TEST(ScatterAdd, OverlappingWindowsAddUp) {
  const auto probes = probes_for("float32", "w = unfold(x, 0, 2, 1)\nt(w)");
  ASSERT_EQ(probes.size(), 1);
  EXPECT_EQ(probes[0].upstream, (std::vector<double>{1, 2, 3, 4}));
  EXPECT_EQ(probes[0].expected, (std::vector<double>{1, 2 + 3, 4}));
}

TEST(ScatterAdd, TheConjugateNegatesImaginaryParts) {
  EXPECT_EQ(probes_for("complex64", "c = conj(x)\nimag(c)").at(0).expected, (std::vector<double>{0, -1, 0, -2, 0, -3}));
}

TEST(ScatterAdd, CellsOutsideTheInputViewAreOutsideThePromise) {
  EXPECT_EQ(probes_for("float32", "as_strided(x, [2], [2], 1)").at(0).expected, (std::vector<double>{1, 0, 2}));
  EXPECT_TRUE(probes_for("float32", "as_strided(x, [2], [2], 0)").empty());
}

}  // namespace
}  // namespace stridefuzz
