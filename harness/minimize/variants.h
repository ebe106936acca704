// The programs that are one small step away from a given one, and how simple each is.
#pragma once

#include <functional>

#include "harness/generate/features.h"
#include "harness/minimize/neighbours.h"
#include "harness/minimize/passes.h"
#include "harness/oracle/targets.h"

namespace stridefuzz {

// Smaller is simpler.
struct Complexity {
  bool is_large = false;  // of real size, so that making it smaller pays for itself
  int calls = 0;
  int elaborateness = 0;
  int settings = 0;  // that are not the simplest. The public spelling is, since people meet that
  int marks = 0;
  size_t returned = 0;
  auto operator<=>(const Complexity&) const = default;
};

struct Variant {
  Program program;
  std::vector<Features> features;  // of each call that is no declaration
  Complexity complexity;
  int64_t weight = 0;  // how far its numbers and arguments are from the simplest
};

// From the boldest steps to the smallest.
enum class Tier : uint8_t { Calls, Arguments, Random };

inline constexpr Tier kTiers[] = {Tier::Calls, Tier::Arguments, Tier::Random};

class Variants {
 public:
  // With LastOp, the last call may become only a variant of its op. With AllOps, no call becomes one of another op.
  enum class Keeps : uint8_t { Nothing, LastOp, AllOps };

  Variants(const Target& target, Budget budget, int neighbours, Keeps keeps)
      : target_(target), budget_(budget), neighbours_(neighbours), keeps_(keeps) {}

  // As the target would run it. Nothing if a declaration is invalid or the last call is skipped.
  std::optional<Variant> measure(Program program);

  // Stops when `visit` returns true. No variant has a mark that the original lacks, since a new mark could lead from
  // one bug to another.
  void visit(const Variant& original, Tier tier, const std::function<bool(Variant)>& visit);

 private:
  bool is_within(const Variant& variant, const Variant& original) const;
  void offer_tier(const Variant& original, Tier tier, const Offer& offer);

  const Target& target_;
  Budget budget_;
  int neighbours_;
  Keeps keeps_;
  Interpreter reference_{budget_, Tracking::LayoutsOnly};
  Neighbours random_;
};

}  // namespace stridefuzz
