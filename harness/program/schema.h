// Reads the dispatcher's schema of an op that has no rule, such as `aten::gelu.out(Tensor self, *, Tensor(a!) out)`.
#pragma once

#include <string>
#include <vector>

#include "reference/program/op.h"

namespace stridefuzz {

// As a PyTorch lists it. Beside the dispatcher's tags there is `composite`, for an op that is made of other ops.
struct OpListing {
  std::string schema;
  std::vector<std::string> tags;

  auto fields() { return std::tie(schema, tags); }
};

// The tag that --only-layouts gives to every op.
inline constexpr std::string_view kOnlyLayouts = "only_layouts";
// Another of ours: the op may refuse any layout, but what it accepts must be right.
inline constexpr std::string_view kMayRefuse = "may_refuse";

// Of a user's op in `stridefuzz.check`. Every call that is made of it is like a sample, and so must not fail.
inline constexpr std::string_view kChecked = "checked";
// Tags that end in a number: how far a size may grow before such an op takes too long, as in `longest=3:40`; a size
// that it trusts to stay; and the user's tolerances.
inline constexpr std::string_view kLongest = "longest=";
inline constexpr std::string_view kKeepsSize = "keeps=";
inline constexpr std::string_view kRtol = "rtol=";
inline constexpr std::string_view kAtol = "atol=";

// The tag of an op that --load defines, or gives a kernel for the CPU.
inline constexpr std::string_view kLoaded = "loaded";

struct Schema : OpListing {
  std::string unknown_type;           // of an argument or a result that a case cannot hold
  bool is_view = false;               // a result aliases an operand that is not written
  bool returns_written = false;       // its results are the operands that it writes
  bool returns_only_tensors = true;   // or lists of them
  std::vector<int64_t> list_lengths;  // by parameter: the 2 of `int[2]`, or 0

  bool has_tag(std::string_view tag) const;
  std::optional<double> number_in_tag(std::string_view start) const;
};

// ATen's ops go without their namespace: "gelu.out", but "mylib::scale".
std::string op_name_in(std::string_view schema);

// Fills in the rest of `schema` from its text, to which the op's parameters then point. Throws an InputError if the
// text is no schema.
Op read_schema(Schema& schema);

}  // namespace stridefuzz
