#include "harness/oracle/unsupported.h"

#include <algorithm>

#include "harness/oracle/twin.h"

namespace stridefuzz {
namespace {

constexpr std::string_view kNotImplemented = "the target raises an exception that means not implemented";
constexpr std::string_view kGraphBreaks = "the graph breaks, so eager would run the call";
constexpr std::string_view kDependsOnValues = "the result's shape depends on values";

// Exception classes whose purpose is to say so. All but the first are PyTorch's own.
constexpr std::pair<std::string_view, std::string_view> kDeclaringTypes[] = {
    {"NoDecomposition", "the op has no decomposition"},
    {"ConstraintViolationError", "a size that is marked as dynamic has to be fixed"},
    {"DataDependentOutputException", kDependsOnValues},
    {"DynamicOutputShapeException", kDependsOnValues},
    {"GuardOnDataDependentSymNode", kDependsOnValues},
    {"UnsupportedOperatorException", kNotImplemented},
    {"UnsupportedFakeTensorException", kNotImplemented},
    {"NotImplementedError", kNotImplemented},
    {"Unsupported", kGraphBreaks}};

}  // namespace

std::string_view unsupported_reason(const Raised& raised) {
  if (!raised.declared.empty()) return raised.declared;
  for (const auto& [type, reason] : kDeclaringTypes) {
    if (std::ranges::find(raised.types, type) != raised.types.end()) return reason;
  }
  return raised.error == ErrorClass::NotImplemented ? kNotImplemented : "";
}

bool counts_against_the_target(std::string_view reason) {
  // python/stridefuzz/worker/refusals.py words the last.
  return reason == kNotImplemented || reason == kGraphBreaks || reason == kRefusesTwin ||
         reason.starts_with("raises an exception that is declared unsupported");
}

}  // namespace stridefuzz
