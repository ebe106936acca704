// What a target promises.
#pragma once

#include <algorithm>

#include "harness/trace/kind.h"

namespace stridefuzz {

// A note fails a run only under --strict.
enum class Severity : uint8_t { Error, Note, Ignored };

// Crashes, hangs, wrong shapes, refusals of valid calls and reaching outside memory are errors on every target.
struct Contract {
  Severity values = Severity::Error;
  Severity aliasing = Severity::Error;
  Severity accepts = Severity::Error;
  Severity strides = Severity::Error;
  Severity error_class = Severity::Error;
  Severity cosmetic = Severity::Error;
  // A view of a tensor that the program made need only have its strides in the right order.
  bool views_by_order = false;
  // Strides are not promised, but the target works them out as eager does, so a call that depends on them is judged.
  bool tracks_strides = false;
  // It copies an op's operands to the layouts that the op's tags ask for.
  bool meets_declared_needs = false;

  Severity severity(Kind kind) const {
    switch (kind) {
      case Kind::Values: return values;
      case Kind::Aliasing: return aliasing;
      case Kind::Accepts: return accepts;
      case Kind::Strides: return strides;
      case Kind::ErrorClass: return error_class;
      case Kind::Cosmetic: return cosmetic;
      default: return Severity::Error;
    }
  }
  // Says whether a contract may leave that kind open.
  bool set(Kind kind, Severity to) {
    constexpr std::pair<Kind, Severity Contract::*> kOpen[] = {
        {Kind::Values, &Contract::values},          {Kind::Aliasing, &Contract::aliasing},
        {Kind::Accepts, &Contract::accepts},        {Kind::Strides, &Contract::strides},
        {Kind::ErrorClass, &Contract::error_class}, {Kind::Cosmetic, &Contract::cosmetic}};
    const auto* found = std::ranges::find(kOpen, kind, &std::pair<Kind, Severity Contract::*>::first);
    if (found != std::end(kOpen)) this->*found->second = to;
    return found != std::end(kOpen);
  }
  bool compares(Kind kind) const { return severity(kind) != Severity::Ignored; }
  bool demands(Kind kind) const { return severity(kind) == Severity::Error; }
  // Eager's own, which leaves no freedom.
  bool is_exact() const { return demands(Kind::Cosmetic); }
  bool keeps_layouts() const { return demands(Kind::Strides) || tracks_strides; }
  bool has_memory() const { return compares(Kind::Values); }
  // Errors come before notes.
  bool is_worse(Kind a, Kind b) const { return severity(a) != severity(b) ? severity(a) < severity(b) : a < b; }
};

}  // namespace stridefuzz
