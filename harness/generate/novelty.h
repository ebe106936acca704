// Rates a program by how little of it has been tried, so that a slow target's time goes to what it has not seen.
#pragma once

#include <array>
#include <atomic>
#include <bitset>
#include <vector>

#include "harness/generate/features.h"

namespace stridefuzz {

inline constexpr size_t kTraitCounters = size_t{1} << 18;

// How often each trait has been run, by its hash. Plain data, since all jobs share it.
using TraitCounts = std::array<std::atomic<uint32_t>, kTraitCounters>;

// A trait is a combination of facts about a call, such as its op and a class of layouts. The traits that combine the
// same kinds of fact form a group. Every group is worth the same, shared evenly among its traits, so coarse
// combinations are covered before fine ones, and no op or layout is preferred.
class Novelty {
 public:
  // With `fused`, the target runs the calls together, so what made an operand matters and a refusal hides the rest.
  Novelty(TraitCounts& tried, bool fused);

  float rate(const Program& program);
  void count_as_tried(const Program& program);

 private:
  // "Stem" is an op with its variants, and "producer" the call that made its operand.
  enum class Group : uint8_t {
    Op,
    StemAndRefusal,
    StemAndReach,
    OpAndLength,
    OpAndFeature,
    StemAndProducersClass,
    ClassesAndReach,
    ClassesAndRefusedReach,
    ClassAndProducer,
    WriteThroughView,
    UseAfterWrite,
    Count
  };
  struct Trait {
    Group group;
    uint32_t key;
  };
  // What a call did to the layout of its operand.
  using Change = FeatureBits;

  void list_traits(const Program& program);
  void add_own_traits(const Call& call, const Features& features, uint32_t reach, std::optional<int64_t> length);
  void add_traits_after(const Op& producer, Change change, const Op& op, uint32_t reach, bool is_refused);
  void add_uses_after_writes(const Program& program, const Call& call);
  void add(Group group, std::initializer_list<uint64_t> parts);

  TraitCounts& tried_;
  bool fused_;
  std::vector<uint64_t> stems_;  // hashed, by op
  Interpreter reference_{Budget::small(), Tracking::LayoutsOnly};
  // A group's size is the number of its traits that candidates have had so far.
  std::bitset<kTraitCounters> met_;
  std::array<int, static_cast<size_t>(Group::Count)> group_sizes_{};
  // Of the program that was listed last.
  std::vector<Trait> traits_;
  std::vector<Change> changes_;
  std::vector<std::pair<int32_t, Ref>> writes_;  // the position of each, and the tensor that it writes
  int oddities_ = 0;
};

}  // namespace stridefuzz
