#include "harness/minimize/minimizer.h"

#include <gtest/gtest.h>

#include "harness/program/parser.h"
#include "harness/program/printer.h"
#include "reference/program/interpreter.h"

namespace stridefuzz {
namespace {

constexpr std::string_view kLong = R"(stridefuzz 1
s = storage(int16, 200)
x = input(s, sizes=[3, 4, 1, 5], strides=[40, 1, 7, 6], offset=3)
y = input(s, sizes=[5], strides=[2])
a = add(x, y)
b = permute(x, [3, 0, 2, 1])
c = squeeze(b)
zero_(y)
select(c, -1, -2)
)";

std::string minimized(bool (*fails)(const Tensor& operand, int64_t index)) {
  const Target& eager = target_named("eager");
  const Tuning tuning = eager.linked_tuning.value();
  Variants variants(eager, Budget::small(), tuning.neighbours, Variants::Keeps::LastOp);
  return print_program(minimize(parse_case(kLong).program, variants, tuning, [&](std::span<const Program> programs) {
    Interpreter reference;
    reference.run(programs.front());
    const Call& last = programs.front().calls.back();
    return std::vector{reference.outcome(reference.step_count() - 1).status == Status::Done &&
                       fails(*reference.find(std::get<Ref>(last.args[0])), std::get<int64_t>(last.args[2]))};
  }));
}

TEST(Minimizer, KeepsOnlyWhatTheFailureNeeds) {
  EXPECT_EQ(
      minimized([](const Tensor& x, int64_t index) { return x.storage_offset > 0 && index < 0; }),
      "stridefuzz 1\ns = storage(float32, 3)\nx = input(s, sizes=[2], strides=[1], offset=1)\nselect(x, 0, -1)\n");
  EXPECT_EQ(minimized([](const Tensor& x, int64_t) { return x.dim() == 2 || x.dim() == 3; }),
            "stridefuzz 1\ns = storage(float32, 4)\nx = input(s, sizes=[2, 2], strides=[2, 1])\nselect(x, 0, 0)\n");
}

TEST(Minimizer, DoesNotSlideIntoAnotherBug) {
  const std::string text = minimized([](const Tensor& x, int64_t) { return x.dim() == 3 || x.numel() == 1; });
  EXPECT_NE(text.find("sizes=[2, 2, 2]"), std::string::npos) << text;
}

}  // namespace
}  // namespace stridefuzz
