#include "harness/targets/unsupported.h"

#include <algorithm>
#include <cctype>

namespace stridefuzz {
namespace {

struct Admission {
  std::string_view words;  // in lower case, anywhere in the message or the wrapper's name
  std::string_view reason;
};

constexpr std::string_view kNotSupported = "the target says that it does not support this";

constexpr Admission kAdmissions[] = {{"has no decomposition", "the op has no decomposition"},
                                     {"constraintviolation", "a size that is marked as dynamic has to be fixed"},
                                     {"datadependent", "the result's shape depends on values"},
                                     {"data-dependent", "the result's shape depends on values"},
                                     {"cannot be called on meta tensors", "the result's shape depends on values"},
                                     {"unsupportedoperator", kNotSupported},
                                     {"not supported", kNotSupported},
                                     {"not currently supported", kNotSupported},
                                     {"not yet supported", kNotSupported},
                                     {"not support", kNotSupported},
                                     {"n't support", kNotSupported},
                                     {"not implemented", kNotSupported},
                                     {"not yet implemented", kNotSupported},
                                     {"does not yet handle", kNotSupported},
                                     {"not allowed", kNotSupported},
                                     {"to be on cpu", kNotSupported},
                                     {"banned", kNotSupported},
                                     {"undefined symbol", "the compiled code does not link against this build"},
                                     {"nyi", kNotSupported}};

}  // namespace

std::string_view unsupported_reason(const Raised& raised) {
  std::string text = raised.wrapper + " " + raised.message;
  std::transform(text.begin(), text.end(), text.begin(), [](unsigned char c) { return std::tolower(c); });
  for (const Admission& admission : kAdmissions) {
    if (text.find(admission.words) != std::string::npos) return admission.reason;
  }
  if (raised.wrapper == "Unsupported") return "the graph breaks, so eager would run the call";
  return raised.error == ErrorClass::NotImplemented ? kNotSupported : "";
}

}  // namespace stridefuzz
