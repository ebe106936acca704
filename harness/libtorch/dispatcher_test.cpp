#include <gtest/gtest.h>

#include <regex>
#include <set>
#include <sstream>

#include "harness/campaign/excluded_ops.h"
#include "harness/oracle/stepwise.h"
#include "harness/worker/libtorch.h"
#include "harness/worker/plugin_calls.h"

namespace stridefuzz {
namespace {

TEST(Dispatcher, EveryViewOpIsCoveredOrExcludedWithAReason) {
  std::set<std::string> excluded;
  for (const ExcludedOps& ops : kExcludedOps) {
    std::istringstream names{std::string(ops.names)};
    for (std::string name; names >> name;) excluded.insert(name);
  }
  const std::regex aliased_operand(R"(Tensor\([a-z]( -> \*)?\).*\) -> )");
  int count = 0;
  for (const OpListing& listing : libtorch_ops()) {
    const Schema schema{listing};
    const bool is_view = std::regex_search(listing.schema, aliased_operand) || schema.has_tag("inplace_view") ||
                         schema.has_tag("view_copy");
    if (!is_view || !listing.schema.starts_with("aten::")) continue;
    ++count;
    const std::string name = op_name_in(listing.schema);
    EXPECT_NE(find_op(name) != nullptr, excluded.contains(name)) << name;
  }
  EXPECT_GT(count, 100);
}

void expect_as_listed(const Op& op, const Op& listed) {
  for (size_t p = 0; p < op.params.size(); ++p) {
    const Param& param = op.params[p];
    const auto formal = std::ranges::find(listed.params, param.name, &Param::name);
    SCOPED_TRACE(op.name + " " + std::string(param.name));
    ASSERT_NE(formal, listed.params.end());
    EXPECT_TRUE(param.keyword_only || (formal == listed.params.begin() + p && !formal->keyword_only));
    EXPECT_EQ(param.fallback.has_value(), formal->fallback.has_value());
    EXPECT_EQ(param.written, formal->written);
  }
  for (const Param& formal : listed.params)
    EXPECT_TRUE(formal.fallback || std::ranges::count(op.params, formal.name, &Param::name) == 1) << op.name;
}

TEST(Dispatcher, EveryOpIsDeclaredAsItsSchemaSays) {
  std::set<std::string> seen;
  for (const OpListing& listing : libtorch_ops()) {
    const Op* op = find_op(op_name_in(listing.schema));
    if (op == nullptr || is_called_directly(*op)) continue;
    seen.insert(op->name);
    Schema schema{listing};
    expect_as_listed(*op, read_schema(schema));
  }
  for (const Op& op : all_ops()) EXPECT_TRUE(is_called_directly(op) || seen.contains(op.name)) << op.name;
}

TEST(Dispatcher, AnOpThatTheReleaseLacksIsSkippedVisibly) {
  struct Skips final : Monitor {
    void skipped(const Op& /*op*/, std::string_view reason) override { last = reason; }
    std::string last;
  } skips;
  Op future = op_named("alias");
  future.name = "alias_of_a_later_release";
  Program program;
  const Ref x = append(program, input_call(append(program, storage_call(DType::Float32, 1)), {}));
  append(program, make_call(future, {x}));
  EXPECT_FALSE(StepwiseExecutor(make_libtorch_session(Budget{}), nullptr, {}).check(program, skips).diverges());
  EXPECT_EQ(skips.last, "this release lacks the op");
}

}  // namespace
}  // namespace stridefuzz
