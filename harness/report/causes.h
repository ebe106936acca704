// The findings of a summary by cause, and by the harm that they do.
#pragma once

#include "harness/report/run_folder.h"
#include "harness/trace/kind.h"

namespace stridefuzz {

// The worst first.
enum class Harm : uint8_t { Memory, Values, Layout, Refusal, Cosmetic };

inline constexpr std::array<std::string_view, 5> kHarmNames{"memory unsafety", "wrong values", "wrong layout",
                                                            "needless refusal", "cosmetic"};

Harm harm_of(Kind kind, bool is_error);
Harm harm_in(const Document& finding);

// New before known, then the most harmful first, and of equals those that show in public spelling.
std::vector<const Document*> findings_by_harm(const Document& summary);

// The first finding stands for the cause, and the ids of the others are its aliases.
struct Cause {
  std::vector<const Document*> findings;

  std::string upstream() const;
};

// In the order of their first findings. One that is fixed or flaky is kept apart from those that are there.
std::vector<Cause> causes_of(const Document& summary);

// As an entry of `causes` in summary.json.
Document cause_json(const Cause& cause);

// Sets `causes`, from `findings`.
void list_causes(Document& summary);

}  // namespace stridefuzz
