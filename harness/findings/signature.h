// What recognizes a finding cheaply: the op, the kind, and the features that the call needs in order to fail.
#pragma once

#include "harness/generate/features.h"
#include "harness/generate/op_classes.h"
#include "harness/oracle/executor.h"
#include "harness/oracle/targets.h"
#include "harness/program/op_table.h"

namespace stridefuzz {

// One call: its op or its class of ops, and features.
struct Pattern {
  static constexpr int32_t kAnyOp = -1;
  // For these, all features stand in the first slot: those of the operand that is viewed, that is written, or
  // of all operands.
  static constexpr int32_t kAnyView = -2;
  static constexpr int32_t kAnyWrite = -3;
  static constexpr int32_t kAnyCopy = -4;
  static constexpr int32_t kAnyRelayout = -5;  // in-place twins of views, such as t_

  int32_t op_index = kAnyOp;
  Features needs;

  const Op* op() const { return op_index < 0 ? nullptr : &op_at(op_index); }
  std::string_view op_name() const;

  bool applies_to(const Op& called, const Features& features) const;
  // The same call, as one of its class.
  Pattern generalized() const;

  bool operator==(const Pattern&) const = default;
};

// Plain data, since it is shared between processes.
struct Signature : Pattern {
  static constexpr size_t kMostEarlier = 3;

  Kind kind = Kind::Crash;
  // Where a target shows only its end state: the calls that the failure needs before the last, in order.
  std::array<Pattern, kMostEarlier> earlier{};
  size_t earlier_count = 0;
  // Of a refusal or of reaching outside memory: words that its message has, in lower case, joined by dashes, and
  // without those that hold a digit.
  std::array<char, 160> words{};

  // The settings of the case, but for its spelling: a bit for each word that the text may have.
  uint64_t settings = 0;

  // Whether both are about the first call of a function, or both about a later one, or both about its backward pass.
  bool is_of_the_same_use(const Signature& other) const;

  std::string_view says() const { return words.data(); }
  void set_says(std::string_view text);

  // All calls in order; this is the last.
  const Pattern& call(size_t i) const { return i < earlier_count ? earlier[i] : *this; }
  Pattern& call(size_t i) { return i < earlier_count ? earlier[i] : *this; }
  size_t call_count() const { return earlier_count + 1; }

  // `hit` is the signature of one divergence, with all of its calls' features.
  bool occurs_in(const Signature& hit) const;
  bool matches(const Signature& hit) const;

  bool is_half_done() const { return (needs.bits[Features::kResult] & bit(Feature::HalfDone)) != 0; }

  // A call that it applies to would end the process, or may corrupt its memory, as any kernel may that
  // runs on invalid arguments.
  bool is_dangerous() const { return (kind <= Kind::OutOfBounds && !is_half_done()) || kind == Kind::Accepts; }

  bool operator==(const Signature&) const = default;
};

inline Signature signature_of(const Op& op, Kind kind, const Features& features) {
  return {{static_cast<int32_t>(op.index), features}, kind};
}

// The signature of one divergence, with all of its call's features.
Signature signature_of(const Op& op, const Divergence& divergence, Features features);

// From the features of each call that is no declaration.
Signature signature_of_calls(const Program& program, std::span<const Features> features, Kind kind);

// Of the program's last calls, with all of their features.
Signature signature_of_calls(const Program& program, Kind kind, Budget budget);

// Of the call that diverges or, on a target that shows only its end state, of the calls up to it.
Signature signature_of_hit(Program program, const Divergence& divergence, Style style, Budget budget);

// What a signature keeps of a minimized case, if no nearby programs are probed: the marks, the class of a dtype, spare
// cells, how a change of layout relates to the rest of the program, and the start of a message.
Signature essence_of(Signature signature);

inline Signature op_and_kind(const Signature& hit) { return {{hit.op_index, {}}, hit.kind}; }

// The signatures that name one thing less: a feature, or a call.
std::vector<Signature> one_thing_less(const Signature& signature);

// "self:empty", "step:huge"
std::vector<std::string> feature_words(const Pattern& pattern);

// "slice.Tensor shape step:huge", "*write values after unfold"
std::string to_text(const Signature& signature);

// Throws an InputError that names the word which it does not know.
// The name of `own`, the op of a case, means that op, whichever else has the name.
Signature parse_signature(std::string_view text, const Op* own = nullptr);

// "eager-slice.Tensor-1a2b3c". Details are left out, so that it does not depend on how the case was found.
std::string finding_id(std::string_view target, const Signature& signature);

}  // namespace stridefuzz
