// A signature says where a minimized divergence comes from, and a hunt files findings under it. A symptom is the part
// of that which shows without any experiment.
#pragma once

#include "harness/oracle/executor.h"
#include "harness/oracle/targets.h"
#include "harness/program/case.h"

namespace stridefuzz {

// The place of a fault in a check, a wrapper or a cache that many ops use.
inline constexpr std::string_view kSharedCode = "shared-code";

// Some kinds are one cause. Whether touching missing memory also crashes is chance. A needless error is a refusal if
// the call is valid, and else has the wrong class.
inline Kind cause_of(Kind kind) {
  if (kind == Kind::Crash) return Kind::OutOfBounds;
  return kind == Kind::ErrorClass ? Kind::Refuses : kind;
}

struct Symptom {
  Kind kind = Kind::Crash;
  std::string reason;  // why the reference refuses the call, and any use such as a backward pass
  std::string place;   // kSharedCode or the function that raised; otherwise empty, and the ops stand for it
  // Sorted. Of a case, those that minimizing could not replace. Of a hit, all that may be to blame.
  std::vector<std::string> ops;

  // Whether the hit may have the cause of the case that has this symptom.
  bool fits(const Symptom& hit) const;
  auto fields() { return std::tie(kind, reason, place, ops); }
};

struct Signature {
  std::string place;  // a kernel, a Python function, the ops of a compiled program, or as in Symptom
  Kind kind = Kind::Crash;
  std::string layer;  // the first that diverges
  std::string reason;
  std::string part;  // of a compiler, whose removal mends it

  bool is_of_same_cause(const Signature& other) const;
  // Earlier releases stored features here, and only the kind is read of those.
  bool is_computed() const { return !layer.empty(); }
  bool is_in_python() const;
  auto fields() { return std::tie(place, kind, layer, reason, part); }
};

// The program ends with the call that diverges.
Symptom symptom_of_hit(const Program& program, const Divergence& divergence, const Target& target);
// Of a program that is minimized.
Symptom symptom_of_case(const Program& program, const Divergence& divergence, const Target& target);
Symptom symptom_of_case(const Case& saved, const Signature& signature);

// With the ops for its place, if the symptom names none.
Signature signature_of(const Symptom& symptom, std::string_view layer);

// "slice shape in eager", "unfold values in inductor for backward without fusion"
std::string to_text(const Signature& signature);

// Throws an InputError unless its second word is a kind.
Signature parse_signature(const std::string& text);

// "eager-slice-1a2b3c"
std::string finding_id(std::string_view target, Signature signature);

// Whether a function that raised tells the cause. Some only hand a call on, or raise for any caller.
bool tells_a_cause(std::string_view origin);

// The first words of a message in lower case, less those with digits, which differ from one call to the next.
std::string words_of(std::string_view message, size_t most = SIZE_MAX);

}  // namespace stridefuzz
