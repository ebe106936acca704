#include "harness/generate/mutator.h"

#include <gtest/gtest.h>

#include <set>

#include "harness/program/encoding.h"
#include "harness/program/op_table.h"
#include "harness/program/parser.h"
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

// An op without a rule that gives a tensor like its operand, and what a run would teach about its calls.
struct WithSamples : testing::Test {
  const Program& explore(uint64_t seed) {
    std::optional<Draw> tried;
    const Program& program = mutator.explore(seed, nullptr, tried);
    if (tried) {
      const SampleTensor& x = tried->sample.tensors.at(0);
      samples.learn(*tried, {Feedback::Result::Valid, {{{x.sizes.begin(), x.sizes.end()}, x.dtype}}});
    }
    return program;
  }

  const Op& op = op_with_schema("lib::smooth(Tensor x) -> Tensor");
  const Op& writer = op_with_schema("lib::noisy_(Tensor(a!) x, Tensor(b!) noise) -> Tensor(a!)");
  SamplePool samples{{&op, &writer}, {}, {[](const Op&) { return std::vector<Sample>{}; }}, 1};
  Mutator mutator{all_callable_ops(), {.most_calls = 4, .chained = true, .longest_chain = 20}, &samples};
};

TEST_F(WithSamples, CallsWithAndWithoutARuleFollowEachOther) {
  std::set<std::pair<bool, bool>> orders;  // whether the producer of an operand, and its user, have a rule
  Interpreter reference(kSampleBudget);
  for (uint64_t seed = 0; seed < 500; ++seed) {
    const Program& program = explore(seed);
    ASSERT_TRUE(is_well_formed(program) && has_unruled_op(program));
    reference.run(program);
    for (size_t i = 0; i < program.calls.size(); ++i) {
      ASSERT_NE(reference.outcome(i).status, Status::Skipped) << print_program(program);
      for_each_operand(program.calls[i], [&](Ref ref) {
        const Op& producer = *program.calls[ref.call].op;
        if (!producer.is_declaration()) orders.emplace(producer.has_rule(), program.calls[i].op->has_rule());
      });
    }
  }
  EXPECT_EQ(orders.size(), 4);
}

TEST_F(WithSamples, AnInputKeepsTheResultsThatLaterCallsNeed) {
  int with_results = 0;
  for (uint64_t seed = 0; seed < 100; ++seed) {
    const Program& program = explore(seed);
    Program read;
    ASSERT_TRUE(decode_program(encode_program(program), read));
    for (size_t i = 0; i < program.calls.size(); ++i) {
      ASSERT_EQ(read.calls[i].results, program.calls[i].results);
      with_results += read.calls[i].results.empty() ? 0 : 1;
    }
  }
  EXPECT_GT(with_results, 0);
}

TEST_F(WithSamples, OnlyAProgramThatEndsWithItsOneCallIsASample) {
  const auto is_sample = [](const std::string& rest) {
    const std::string start = "stridefuzz 1\nschema: lib::smooth(Tensor x) -> Tensor\ns = storage(float32, 2)\n";
    return sample_of(parse_case(start + "x = input(s, [2], [1]); lib::smooth(x)" + rest).program, kSampleBudget);
  };
  EXPECT_TRUE(is_sample(""));
  EXPECT_FALSE(is_sample("; y = input(s, [1], [1])"));
}

TEST(Chains, AreValidAndReadTensorsTwiceAndWriteBackWhatTheyComputed) {
  Mutator mutator(all_callable_ops(), {.most_calls = 4, .chained = true, .longest_chain = 20});
  Interpreter reference(Budget{});
  int longest = 0;
  int written_back = 0;
  int read_twice = 0;
  for (uint64_t seed = 0; seed < 300; ++seed) {
    const Program& program = mutator.generate_chain(seed);
    ASSERT_TRUE(is_well_formed(program));
    longest = std::max(longest, count_op_calls(program));
    reference.run(program);
    std::map<Ref, int> reads;
    std::vector<std::set<const Storage*>> sources(program.calls.size());  // that each call's results depend on
    for (size_t i = 0; i < program.calls.size(); ++i) {
      const Call& call = program.calls[i];
      ASSERT_EQ(reference.outcome(i).status, Status::Done) << print_program(program);
      if (call.op->is_declaration()) continue;
      for_each_operand(call, [&](Ref ref) {
        read_twice += ++reads[ref] == 2 && !program.calls[ref.call].op->is_declaration() ? 1 : 0;
        sources[i].insert(sources[ref.call].begin(), sources[ref.call].end());
        sources[i].insert(reference.find(ref)->storage);
      });
      const Ref* source =
          call.op->params[0].written && call.args.size() > 1 ? std::get_if<Ref>(&call.args[1]) : nullptr;
      const Storage* written = source != nullptr ? reference.find(std::get<Ref>(call.args[0]))->storage : nullptr;
      if (source != nullptr && reference.find(*source)->storage != written && sources[source->call].contains(written))
        ++written_back;
    }
  }
  EXPECT_GE(longest, 17);
  EXPECT_GT(read_twice, 100);
  EXPECT_GT(written_back, 15);
}

TEST(Chains, ASampleIsNotFittedToSizesThatNoMemoryHolds) {
  Sample sample{{&op_named("add.Tensor"), {}}};
  for (int i = 0; i < 2; ++i) sample.add({2, 3}, DType::Float32, {{1}});
  const auto is_fitted_to = [&](const Ints& sizes) {
    Tensor expanded;
    static_cast<Layout&>(expanded) = {sizes, {0, 0}};
    expanded.dtype = DType::Float32;
    return fitted_to(sample, expanded, kLeastSizeInArguments).has_value();
  };
  EXPECT_TRUE(is_fitted_to({5, 7}));
  for (const int64_t rows : {0, 1, 1 << 20}) EXPECT_FALSE(is_fitted_to({rows, int64_t{1} << 60})) << rows;
}

TEST(Draft, DeclaresAnInputOfAnyDType) {
  for (uint64_t seed = 0; seed < uint64_t{100} * kDTypeCount; ++seed) {
    Random random(seed);
    Draft draft(random, 1);
    const auto dtype = static_cast<DType>(seed % kDTypeCount);
    ASSERT_EQ(draft.new_input({2, 3}, dtype).tensor.dtype, dtype);
  }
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
