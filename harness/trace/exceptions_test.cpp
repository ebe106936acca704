#include "harness/trace/exceptions.h"

#include <gtest/gtest.h>

#include "harness/program/parser.h"
#include "harness/trace/operands.h"

namespace stridefuzz {
namespace {

bool is_put_free(const std::string& indices, const std::string& accumulates) {
  const Program program =
      parse_case(
          "stridefuzz 1\nschema: aten::put(Tensor self, Tensor index, Tensor source, bool accumulate=False) -> Tensor\n"
          "s = storage(float32, 2); x = input(s, [2], [1]); t = storage(int64, 2, values=" +
          indices + "); i = input(t, [2], [1]); put(x, i, x, " + accumulates + ")")
          .program;
  Interpreter reference;
  reference.run(program, program.calls.size() - 1);
  const Call& call = program.calls.back();
  return !why_values_are_free(call, 0, operands_of(call, reference).value(), 1).empty();
}

TEST(Exceptions, WritesToOnePlaceAreFreeOnlyIfTheirOrderMatters) {
  EXPECT_TRUE(is_put_free("[1, 1]", "False"));
  EXPECT_FALSE(is_put_free("[1, 0]", "False"));
  EXPECT_FALSE(is_put_free("[1, 1]", "True"));
}

}  // namespace
}  // namespace stridefuzz
