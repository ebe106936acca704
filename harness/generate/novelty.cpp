#include "harness/generate/novelty.h"

#include <bit>

#include "harness/cases/encoding.h"
#include "harness/generate/op_classes.h"
#include "harness/generate/reach.h"

namespace stridefuzz {

void Novelty::add(std::initializer_list<uint64_t> parts) {
  uint64_t hash = 0;
  for (const uint64_t part : parts) hash = (std::rotl(hash, 29) + part + 1) * 0x9e3779b97f4a7c15;
  traits_.push_back(hash >> (64 - std::countr_zero(tried_.size())));
}

void Novelty::list_traits(const Program& program) {
  enum Group : uint8_t { kOutcome, kReach, kFeature, kLength, kMaker, kMakersClass };
  traits_.clear();
  group_ends_.clear();
  reference_.rewind(0);
  FeatureBits marks = 0;
  for (const Call& call : program.calls) {
    if (call.op->is_declaration()) {
      reference_.step(call);
      continue;
    }
    const Features features = operand_features(call, reference_);
    const uint32_t reach = reach_of(call, features, reference_);
    const auto* subject = std::get_if<Ref>(&call.args[call.op->written_param().value_or(0)]);
    const auto length = subject != nullptr ? length_along(call, reference_.find(*subject)) : std::nullopt;
    const Outcome& outcome = reference_.step(call);
    if (outcome.status == Status::Skipped) continue;
    for (const FeatureBits bits : features.bits) marks |= bits & kMarks;
    const uint64_t op = call.op->index;
    const uint64_t reason = stable_hash(outcome.reason);
    const bool refused = outcome.status == Status::Refused;
    if (refused && fused_) {
      traits_.clear();
      group_ends_.clear();
    }
    add({kOutcome, op, reason});
    end_group();
    if (!refused) {
      for_each_bit(reach, [&](uint64_t reached) { add({kReach, op, reached}); });
      end_group();
      for (size_t slot = 0; slot < call.args.size(); ++slot)
        for_each_bit(features.bits[slot], [&](uint64_t feature) { add({kFeature, op, slot, feature}); });
      end_group();
      if (length) add({kLength, op, static_cast<uint64_t>(std::min<int64_t>(*length, 2))});
      end_group();
    }
    const Op* maker = fused_ && subject != nullptr ? program.calls[subject->call].op : nullptr;
    if (maker == nullptr || maker->is_declaration()) continue;
    add({kMakersClass, op, reason, static_cast<uint64_t>(class_of(*maker))});
    end_group();
    if (refused) continue;
    for_each_bit(reach, [&](uint64_t reached) {
      add({kMaker, maker->index, static_cast<uint64_t>(class_of(*call.op)), reached});
    });
    end_group();
  }
  oddities_ = std::popcount(marks & ~kLayoutMarks);
}

// Of two equally new programs the plainer is worth more: its bugs hurt more people, and it is nearly minimized.
float Novelty::rate(const Program& program) {
  list_traits(program);
  float total = 0;
  size_t first = 0;
  for (const size_t end : group_ends_) {
    for (size_t i = first; i < end; ++i) {
      const auto times = static_cast<float>(1 + tried_[traits_[i]].load(std::memory_order_relaxed));
      total += 1 / (times * times * static_cast<float>(end - first));
    }
    first = end;
  }
  return total / static_cast<float>((1 + count_op_calls(program)) * (1 + oddities_));
}

void Novelty::count_as_tried(const Program& program) {
  list_traits(program);
  for (const uint32_t trait : traits_) tried_[trait].fetch_add(1, std::memory_order_relaxed);
}

}  // namespace stridefuzz
