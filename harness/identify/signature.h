// What recognizes a finding cheaply: the op, the kind, and the features that the call needs in order to fail.
#pragma once

#include "harness/compare/judge.h"
#include "harness/identify/features.h"

namespace stridefuzz {

// Plain data, since it is shared between processes.
struct Signature {
  static constexpr int32_t kAnyOp = -1;

  int32_t op_index = kAnyOp;
  Kind kind = Kind::Crash;
  Features needs;

  const Op* op() const { return op_index == kAnyOp ? nullptr : &all_ops()[op_index]; }
  std::string_view op_name() const { return op_index == kAnyOp ? "*" : std::string_view(op()->name); }

  bool applies_to(const Op& called, const Features& features) const {
    return (op_index == kAnyOp || op() == &called) && features.includes(needs);
  }
  // `hit` is the signature of one divergence, with all of its call's features.
  bool matches(const Signature& hit) const {
    // Whether touching missing bytes also crashes is chance.
    const bool same_kind = kind == hit.kind || (needs.reason() == kTouchesMissingBytes && hit.kind == Kind::Crash);
    return same_kind && applies_to(*hit.op(), hit.needs);
  }

  bool is_half_done() const { return (needs.bits[Features::kResult] & bit(Feature::HalfDone)) != 0; }

  // A call that it applies to would end the process, or may corrupt its memory, as any kernel may that
  // runs on invalid arguments.
  bool is_dangerous() const { return (kind <= Kind::OutOfBounds && !is_half_done()) || kind == Kind::Accepts; }

  bool operator==(const Signature&) const = default;
};

inline Signature signature_of(const Op& op, Kind kind, const Features& features) {
  return {static_cast<int32_t>(op.index), kind, features};
}

// The signature of one divergence, with all of its call's features.
inline Signature signature_of(const Op& op, const Divergence& divergence, Features features) {
  features.bits[Features::kResult] |= bit_if(divergence.half_done, Feature::HalfDone);
  return signature_of(op, divergence.kind, features);
}

// "slice.Tensor shape step:huge"
std::string to_text(const Signature& signature);

// Throws an InputError that names the word which it does not know.
Signature parse_signature(std::string_view text);

// "eager-slice.Tensor-1a2b3c". Details are left out, so that it does not depend on how the case was found.
std::string finding_id(std::string_view target, const Signature& signature);

}  // namespace stridefuzz
