#include "harness/generate/scope.h"

#include <gtest/gtest.h>

#include <set>

#include "harness/program/printer.h"

namespace stridefuzz {
namespace {

std::multiset<std::string> programs_of(std::string_view op, const Block& block) {
  std::multiset<std::string> texts;
  enumerate(op_named(op), block, [&](const Program& program) {
    EXPECT_TRUE(is_well_formed(program));
    texts.insert(print_program(program));
    return true;
  });
  return texts;
}

size_t distinct(const std::multiset<std::string>& texts) { return std::set(texts.begin(), texts.end()).size(); }

TEST(Scope, ABlockHoldsEachLayoutWithinItsBoundsOnce) {
  const auto strided = programs_of("alias", {Block::Strided, 2, 7});  // sizes and strides 0..3, offsets 0..1
  EXPECT_EQ(strided.size(), 4 * 4 * 4 * 4 * 2);
  EXPECT_EQ(distinct(strided), strided.size());
  EXPECT_EQ(distinct(programs_of("alias", {Block::Permuted, 5, 0})), 120);
}

TEST(Scope, ArgumentsGoJustOutsideTheirRange) {
  const auto texts = programs_of("select.int", {Block::Strided, 1, 4});
  const auto count = [&](const std::string& arguments) {
    return texts.count("stridefuzz 1\ns = storage(float32, 2)\nx = input(s, sizes=[2], strides=[1])\nselect(x, " +
                       arguments + ")\n");
  };
  for (const char* arguments : {"0, -3", "0, -2", "0, -1", "0, 0", "0, 1", "0, 2", "-1, 1", "1, -2", "-2, -2"}) {
    EXPECT_EQ(count(arguments), 1) << arguments;
  }
  EXPECT_EQ(count("0, 3"), 0);
}

}  // namespace
}  // namespace stridefuzz
