#include "harness/generate/mutator.h"

#include <gtest/gtest.h>

#include <set>

#include "harness/program/printer.h"
#include "reference/laws/laws.h"

namespace stridefuzz {
namespace {

TEST(Mutator, KeepsProgramsWellFormedShortAndLawful) {
  Mutator mutator(all_callable_ops());
  Interpreter reference(Budget::small());
  Program program = mutator.generate(0, 4);
  Program other;
  std::set<const Op*> used;
  int calls = 0;
  int refused = 0;
  for (uint64_t seed = 1; seed < 8000; ++seed) {
    other = seed % 3 == 0 ? mutator.cross(program, other, seed) : mutator.mutate(program, seed);
    std::swap(program, other);
    ASSERT_TRUE(is_well_formed(program));
    ASSERT_LE(count_op_calls(program), kMaxGeneratedCalls);
    ASSERT_EQ(broken_law(program, reference), std::nullopt) << print_program(program);
    for (size_t i = 0; i < program.calls.size(); ++i) {
      used.insert(program.calls[i].op);
      refused += reference.outcome(i).status == Status::Refused ? 1 : 0;
    }
    calls += count_op_calls(program);
  }
  EXPECT_EQ(used.size(), all_ops().size());
  EXPECT_GT(refused, calls / 50);
  EXPECT_LT(refused, calls / 4);
}

TEST(Mutator, StaysInsideItsPool) {
  const Program foreign = Mutator(all_callable_ops()).generate(1, kMaxGeneratedCalls);
  Mutator mutator({&op_named("flip")});
  for (uint64_t seed = 0; seed < 50; ++seed) {
    for (const Call& call : mutator.mutate(foreign, seed).calls)
      ASSERT_TRUE(call.op->is_declaration() || call.op->name == "flip");
  }
}

TEST(Mutator, TheSameSeedsGiveTheSamePrograms) {
  EXPECT_TRUE(Mutator(all_callable_ops()).generate(7, 16) == Mutator(all_callable_ops()).generate(7, 16));
  EXPECT_FALSE(Mutator(all_callable_ops()).generate(7, 16) == Mutator(all_callable_ops()).generate(8, 16));
}

}  // namespace
}  // namespace stridefuzz
