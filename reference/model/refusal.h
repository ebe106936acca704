// The two ways in which a rule ends without a value.
#pragma once

#include <cstdint>
#include <string_view>

namespace stridefuzz {

// Named after the Python exception that PyTorch raises.
enum class ErrorClass : uint8_t { Runtime, Index, Value, Type, NotImplemented, Other };

inline constexpr std::string_view kErrorClassNames[] = {"RuntimeError", "IndexError",          "ValueError",
                                                        "TypeError",    "NotImplementedError", "Exception"};

inline std::string_view name_of(ErrorClass error) { return kErrorClassNames[static_cast<size_t>(error)]; }

// The call is invalid. Reasons appear in stored signatures, so a released one is never renamed.
struct Refusal {
  std::string_view reason;
  ErrorClass error = ErrorClass::Runtime;
};

// The reference has no verdict on the call. It is not run, and is counted as skipped.
struct Skip {
  std::string_view reason;
};

// The reason for any call that would read or write bytes which its operand's storage does not have.
inline constexpr std::string_view kTouchesMissingBytes = "touches-missing-bytes";

inline constexpr std::string_view kFixedStorage = "storage-cannot-be-resized";

// Inlined, because unwinding costs by the frame.
[[gnu::always_inline]] inline void require(bool holds, std::string_view reason,
                                           ErrorClass error = ErrorClass::Runtime) {
  if (!holds) [[unlikely]] {
    throw Refusal{reason, error};
  }
}

[[gnu::always_inline]] inline void skip_unless(bool holds, std::string_view reason) {
  if (!holds) [[unlikely]] {
    throw Skip{reason};
  }
}

}  // namespace stridefuzz
