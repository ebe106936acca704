#include "harness/program/parser.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "harness/generate/mutator.h"
#include "harness/program/encoding.h"
#include "harness/program/expectations.h"
#include "harness/program/printer.h"
#include "reference/program/interpreter.h"

namespace stridefuzz {
namespace {

constexpr std::string_view kClean = R"(stridefuzz 1
s = storage(float32, 3)
x = input(s, sizes=[3], strides=[1])
w = unfold(x, 0, 1, 2)
add_.Scalar(w, 1)
a, b, *_ = split.Tensor(x, 2)
slice(b, 0, None, None, 9223372036854775807)
view.default(x, [2])
expect refused: RuntimeError
return b
expect w: sizes=[2, 1] strides=[2, 1] offset=0 aliases=x
expect s: values=[2, 2, 4]
)";

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  EXPECT_NE(text.find(from), std::string::npos) << from;
  for (size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size())
    text.replace(at, from.size(), to);
  return text;
}

std::string complaint_about(const std::string& text) {
  try {
    check_against_reference(parse_case(text));
  } catch (const CaseError& error) {
    return fmt::format("{}:{}: {}", error.place.line, error.place.column, error.what());
  }
  return "none";
}

TEST(Parser, ACleanCasePrintsAsItWasAndHolds) {
  EXPECT_EQ(print_case(parse_case(kClean)), kClean);
  EXPECT_EQ(complaint_about(std::string(kClean)), "none");
}

TEST(Parser, ADecimalMeansTheNearestNumberOfTheDType) {
  const auto first_cell = [](std::string_view dtype, std::string_view value) {
    const Case parsed = parse_case(fmt::format("stridefuzz 1\ns = storage({}, 1, values=[{}])\n", dtype, value));
    check_against_reference(parsed);
    Interpreter reference;
    reference.run(parsed.program);
    uint64_t bits = 0;
    std::ranges::copy(reference.memory().storage(0).bytes, reinterpret_cast<uint8_t*>(&bits));
    return bits;
  };
  EXPECT_EQ(first_cell("float32", "0.1"), 0x3dcccccd);
  EXPECT_EQ(first_cell("float32", "16777217"), 0x4b800000);
  EXPECT_EQ(first_cell("bfloat16", "-0.1"), 0xbdcd);
  EXPECT_EQ(first_cell("float16", "1e-5"), 0x00a8);
  EXPECT_EQ(first_cell("complex64", "0.1"), 0x3dcccccd);
  EXPECT_THROW(first_cell("float16", "1e6"), CaseError);
}

TEST(Parser, TellsALoneResultFromAListOfOne) {
  const std::string clean(kClean);
  const std::string listed = replaced(clean, "return b", "return [b]");
  EXPECT_FALSE(parse_case(clean).program.returns_list);
  for (const char* typed : {"return [b]", "return b,", "return (b,)"}) {
    const Case parsed = parse_case(replaced(clean, "return b", typed));
    EXPECT_TRUE(parsed.program.returns_list) << typed;
    EXPECT_EQ(print_case(parsed), listed) << typed;
  }
  EXPECT_EQ(print_case(parse_case(replaced(clean, "return b", "return (b)"))), clean);
}

TEST(Parser, ReadsWhatPeopleTypeAsTheCleanCase) {
  const std::pair<std::string_view, std::string_view> variants[] = {
      {"\n", "\r\n"},
      {"\n", "\r"},
      {"\n", "  # why\n\n\t"},
      {" ", "\t"},
      {" ", "\u00a0"},
      {"stridefuzz", "\ufeff# A title\nstridefuzz"},
      {"[3]", "(3,)"},
      {"[3]", "torch.Size([3])"},
      {"[2, 1]", "(2, 1,)"},
      {"1, 2)", "1,\n  2,\n)"},
      {"float32", "torch.float32"},
      {"float32", "\u201cfloat\u201d"},
      {"slice(", "aten.slice.Tensor("},
      {"slice(", "torch.ops.aten.slice("},
      {"slice(", "aten::slice("},
      {"slice(b, ", "b.slice("},
      {"0, None, None, 9223372036854775807", "step=2**63 \u2212 1"},
      {"x, 0, 1, 2", "x, step=2, size=1, dim=0"},
      {"add_.Scalar", "add_"},
      {"split.Tensor", "split"},
      {", *_", ""},
      {"view.default(x, [2])", "view(x, 2)"},
      {"sizes=[3], strides=[1]", "size=[3], stride=[1], storage_offset=0"},
      {"return b", "return (b)"},
      {" offset=0 ", ", offset = 0, "}};
  for (const auto& [from, to] : variants) {
    EXPECT_EQ(print_case(parse_case(replaced(std::string(kClean), from, to))), kClean) << to;
  }
}

TEST(Parser, ReadsSettingsAsPeopleTypeThemAndKeepsThemInBothForms) {
  const std::string calls = "s = storage(float32, 1)\nx = input(s, sizes=[], strides=[])\nneg.default(x)\n";
  const Program program =
      parse_case("stridefuzz 1\nmode: \"max-autotune\"\nspelling: aten\nbackward: loss  # trains\n" + calls).program;
  EXPECT_TRUE(print_program(program).starts_with("stridefuzz 1\nbackward: loss\nmode: max-autotune\ns = "));
  Program decoded;
  ASSERT_TRUE(decode_program(encode_program(program), decoded));
  EXPECT_EQ(decoded, program);
}

TEST(Parser, AComplexZeroHasNoSign) {
  const auto adding = [](const char* scalar) {
    return replaced(std::string(kClean), "(w, 1)", fmt::format("(w, {})", scalar));
  };
  for (const char* typed : {"-0j", "0-0j", "-0.0-0j", "-1e-999j"})
    EXPECT_EQ(print_case(parse_case(adding(typed))), adding("0+0j")) << typed;
}

TEST(Parser, ReadsUtf16) {
  std::string little = "\xff\xfe";
  std::string big = "\xfe\xff";
  for (const char c : kClean) {
    little += {c, '\0'};
    big += {'\0', c};
  }
  EXPECT_EQ(print_case(parse_case(little)), kClean);
  EXPECT_EQ(print_case(parse_case(big)), kClean);
}

TEST(Parser, SaysWhereAndWhatItExpected) {
  const std::array<std::string_view, 3> mistakes[] = {
      {"unfold", "unflod", "4:5: unknown op 'unflod'; did you mean 'unfold'?"},
      {"stridefuzz 1\n", "", "1:1: expected 'stridefuzz 1' on the first line, but found \"s\""},
      {"stridefuzz 1", "stridefuzz 2", "1:12: expected format 1, but found 2, which may need a newer stridefuzz"},
      {"0, 1, 2)", "0, 1 2)", "4:20: expected ',' or ')', but found \"2\""},
      {"0, 1, 2)", "0, 1)", "4:5: expected the argument 'step' for unfold"},
      {"0, 1, 2)", "0, 1.5, 2)", "4:18: expected an integer for 'size' of unfold"},
      {"0, 1, 2)", "0, 1, stpe=2)", "4:21: unfold has no argument 'stpe'; did you mean 'step'?"},
      {"(w, 1)", "(s, 1)", "5:13: expected a tensor for 'self' of add_.Scalar, but found 's'"},
      {"(w, 1)", "(nothing, 1)", "5:13: expected a name from an earlier line, but found 'nothing'"},
      {"(w, 1)", "(w, 1e999j)", "5:16: expected a finite imaginary part"},
      {"(w, 1)", "(w, 1e999j-1e999j)", "5:16: expected a finite imaginary part"},
      {"807", "808", "7:25: expected an integer from -2**63 to 2**63 - 1"},
      {"a, b, *_", "b", "6:1: expected 'a, b = ' or 'a, *_ = ': split.Tensor gives a list"},
      {"a, b, *_", "a, b, c", "6:11: expected at most 2 names: split.Tensor gives no result for 'c'"},
      {"sizes=[3]", "sizes=[4]", "3:5: expected a valid input, but this one is not: reaches-past-storage"},
      {"[2, 2, 4]", "[2, 0, 4]", "12:11: wrong expectation: the reference gives values=[2, 2, 4]"},
      {"RuntimeError", "IndexError",
       "9:8: wrong expectation: the reference refuses the call (numel-differs, RuntimeError)"},
      {"float32, 3", "float32, 2**40", "2:5: expected storages of at most 1024 MiB in all"}};
  for (const auto& [from, to, complaint] : mistakes) {
    EXPECT_EQ(complaint_about(replaced(std::string(kClean), from, to)), complaint);
  }
}

TEST(Parser, RefusesWhatIsOverALimit) {
  const auto repeated = [](std::string_view text, size_t count) {
    std::string all;
    for (size_t i = 0; i < count; ++i) all += text;
    return all;
  };
  const std::string clean(kClean);
  EXPECT_EQ(complaint_about(clean + std::string(kMaxCaseBytes, '#')), "1:1: expected a case of at most 16 MiB");
  EXPECT_EQ(complaint_about(clean + "view(x, [" + repeated("1,", 64) + "3])"),
            "13:9: expected at most 64 dims for 'size' of view");
  EXPECT_EQ(complaint_about(clean + repeated("t(x)\n", kMaxStatements)),
            "20006:1: expected at most 20000 calls and declarations");
  EXPECT_EQ(complaint_about(clean + "t(" + repeated("[", 1000)),
            "13:84: expected brackets nested less deeply, but found \"[\"");
}

TEST(Parser, EveryGeneratedProgramPrintsAndReadsBack) {
  Mutator mutator(all_callable_ops());
  for (uint64_t seed = 0; seed < 1500; ++seed) {
    const Program program = mutator.generate(seed, kMaxGeneratedCalls);
    const std::string text = print_case(case_with_expectations(program));
    ASSERT_TRUE(parse_case(text).program == program) << text;
    ASSERT_EQ(complaint_about(text), "none") << text;
  }
}

}  // namespace
}  // namespace stridefuzz
