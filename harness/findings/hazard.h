// Calls that a campaign skips because they are like a case that crashes, hangs or corrupts memory. Each would cost a
// process. A hazard decides nothing about findings.
#pragma once

#include <utility>

#include "harness/generate/features.h"
#include "harness/oracle/targets.h"

namespace stridefuzz {

// Plain data, since it is sent between processes.
struct Hazard {
  static constexpr int32_t kAnyOp = -1;

  struct Like {
    int32_t op = kAnyOp;
    Features features;

    bool applies_to(const Op& called, const Features& own) const {
      return (op == kAnyOp || std::cmp_equal(op, called.index)) && own.includes(features);
    }
  };

  // On a target that runs whole programs all of them must occur. Any other has one.
  std::array<Like, 4> calls;
  size_t count = 0;

  // `features` are those of each call that is no declaration.
  bool occurs_in(const Program& program, std::span<const Features> features) const;
};

// Whether a call that diverges so ends its process or may corrupt it, as any kernel may that runs on invalid arguments.
bool is_hazardous(Kind kind, bool half_done, const Target& target);

// From a minimized program. Nothing if its calls are harmless without its settings.
std::optional<Hazard> hazard_of(const Program& program, const Target& target);

}  // namespace stridefuzz
