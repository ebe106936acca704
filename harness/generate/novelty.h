// Rates a program by how little of it has been tried, so that a slow target's time goes to what it has not seen.
#pragma once

#include <array>
#include <atomic>
#include <vector>

#include "reference/program/interpreter.h"

namespace stridefuzz {

// How often each trait has been run, by its hash. Plain data, since all jobs share it.
using TraitCounts = std::array<std::atomic<uint32_t>, size_t{1} << 18>;

// A trait is an op together with one fact about a call of it: a class of layouts, a feature of an argument, the reason
// of a refusal, or what made its operand. No trait counts for more than another of its group.
class Novelty {
 public:
  // With `fused`, the target runs the calls together, so what made an operand matters and a refusal hides the rest.
  Novelty(TraitCounts& tried, bool fused) : tried_(tried), fused_(fused) {}

  float rate(const Program& program);
  void count_as_tried(const Program& program);

 private:
  void list_traits(const Program& program);
  void add(std::initializer_list<uint64_t> parts);
  void end_group() { group_ends_.push_back(traits_.size()); }

  TraitCounts& tried_;
  bool fused_;
  Interpreter reference_{Budget::small(), Tracking::LayoutsOnly};
  std::vector<uint32_t> traits_;
  std::vector<size_t> group_ends_;
  int oddities_ = 0;
};

}  // namespace stridefuzz
