#include "harness/generate/novelty.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "harness/generate/editing.h"
#include "harness/generate/op_classes.h"
#include "harness/generate/reach.h"
#include "harness/program/encoding.h"

namespace stridefuzz {
namespace {

constexpr FeatureBits kHigherRanks = bit(Feature::Empty) - bit(Feature::Rank2);

constexpr uint32_t kReachOfOperands = bit(Reach::ShrunkStorage) - 1;

// The classes of layouts that only the result has, and how its number of elements differs.
FeatureBits change_between(FeatureBits operand, int64_t numel, const Tensor& result) {
  return (layout_features(result) & ~operand & ~kHigherRanks) | bit_if(result.numel() < numel, Feature::Fewer) |
         bit_if(result.numel() > numel, Feature::More);
}

}  // namespace

Novelty::Novelty(TraitCounts& tried, bool fused) : tried_(tried), fused_(fused) {
  for (const Op& op : all_ops()) stems_.push_back(stable_hash(stem_of(op)));
}

void Novelty::add(Group group, std::initializer_list<uint64_t> parts) {
  auto hash = static_cast<uint64_t>(group);
  for (const uint64_t part : parts) hash = (std::rotl(hash, 29) + part + 1) * 0x9e3779b97f4a7c15;
  const auto key = static_cast<uint32_t>(hash >> (64 - std::countr_zero(kTraitCounters)));
  if (std::ranges::find(traits_, key, &Trait::key) != traits_.end()) return;
  traits_.push_back({group, key});
  int& size = group_sizes_[static_cast<size_t>(group)];
  if (!met_[key] || size == 0) ++size;
  met_[key] = true;
}

void Novelty::add_own_traits(const Call& call, const Features& features, uint32_t reach,
                             std::optional<int64_t> length) {
  const uint64_t op = call.op->index;
  add(Group::Op, {op});
  for_each_bit(reach, [&](uint64_t reached) { add(Group::StemAndReach, {stems_[op], reached}); });
  if (length) add(Group::OpAndLength, {op, static_cast<uint64_t>(std::min<int64_t>(*length, 2))});
  for (size_t slot = 0; slot < call.args.size(); ++slot)
    for_each_bit(features.bits[slot], [&](uint64_t feature) { add(Group::OpAndFeature, {op, slot, feature}); });
}

void Novelty::add_traits_after(const Op& producer, Change change, const Op& op, uint32_t reach, bool is_refused) {
  const auto own_class = static_cast<uint64_t>(class_of(op));
  const auto producers_class = static_cast<uint64_t>(class_of(producer));
  for_each_bit(reach, [&](uint64_t reached) {
    add(is_refused ? Group::ClassesAndRefusedReach : Group::ClassesAndReach, {own_class, producers_class, reached});
  });
  if (is_refused) return;
  add(Group::StemAndProducersClass, {stems_[op.index], producers_class});
  // To write through a view, functionalization inverts it, which runs other code than making the view.
  const bool is_through_view = class_of(op) == OpClass::Write && class_of(producer) == OpClass::View;
  for_each_bit(change, [&](uint64_t feature) {
    add(is_through_view ? Group::WriteThroughView : Group::ClassAndProducer,
        {own_class, stems_[producer.index], feature});
  });
}

// A tensor that was made before a write to its storage has to show that write.
void Novelty::add_uses_after_writes(const Program& program, const Call& call) {
  const auto is_input = [&](Ref ref) { return static_cast<uint64_t>(program.calls[ref.call].op->is_declaration()); };
  for (const auto& [position, ref] : writes_) {
    const Tensor& written = *reference_.find(ref);
    for_each_operand(call, [&](Ref other) {
      const Tensor* used = reference_.find(other);
      if (other.call >= position || used == nullptr || used == &written || used->storage != written.storage ||
          used->is_empty() || written.is_empty())
        return;
      const bool spans_meet =
          used->storage_offset < cells_needed(written) && written.storage_offset < cells_needed(*used);
      add(Group::UseAfterWrite, {static_cast<uint64_t>(class_of(*call.op)), is_input(ref), is_input(other),
                                 spans_meet ? 1U : 0U, used->storage_offset == written.storage_offset ? 1U : 0U});
    });
  }
}

void Novelty::list_traits(const Program& program) {
  traits_.clear();
  writes_.clear();
  changes_.assign(program.calls.size(), 0);
  reference_.rewind(0);
  FeatureBits marks = 0;
  for (int32_t i = 0; std::cmp_less(i, program.calls.size()); ++i) {
    const Call& call = program.calls[i];
    if (call.op->is_declaration()) {
      reference_.step(call);
      continue;
    }
    const Features features = operand_features(call, reference_);
    uint32_t reach = reach_of(call, features, reference_);
    const size_t slot = call.op->written_param().value_or(0);
    const auto* subject = std::get_if<Ref>(&call.args[slot]);
    const Tensor* operand = subject != nullptr ? reference_.find(*subject) : nullptr;
    const std::optional<int64_t> length = length_along(call, operand);
    const int64_t numel = operand != nullptr ? operand->numel() : 0;
    const Outcome& outcome = reference_.step(call);
    if (outcome.status == Status::Skipped) continue;
    for (const FeatureBits bits : features.bits) marks |= bits & kMarks;
    const bool is_refused = outcome.status == Status::Refused;
    // No loop runs over the operands of a refused call, or over an empty one, so their layouts are still untried.
    if (is_refused) reach &= ~kReachOfOperands;
    if (features.has(Feature::Empty)) reach &= ~kReachOfOperands | bit(Reach::Empty);
    // The stride of a size-1 dim counts as a trait only in an otherwise plain layout.
    if (features.has(Feature::NonContiguous)) reach &= ~bit(Reach::FreeStrides);
    if (is_refused) {
      if (fused_) traits_.clear();
      add(Group::StemAndRefusal, {stems_[call.op->index], stable_hash(outcome.reason)});
    } else {
      // The layout of a result that is not returned is never seen.
      const bool is_seen = !fused_ || call.op->written_param() ||
                           std::ranges::find(program.returned, i, &Ref::call) != program.returned.end();
      add_own_traits(call, features, is_seen ? reach : 0, length);
    }
    if (!fused_ || subject == nullptr) continue;
    if (!is_refused) add_uses_after_writes(program, call);
    if (!is_refused && class_of(*call.op) == OpClass::Write) writes_.emplace_back(i, *subject);
    if (const Tensor* result = reference_.find({i, 0}))
      changes_[i] = change_between(features.bits[slot], numel, *result);
    const Op& producer = *program.calls[subject->call].op;
    if (!producer.is_declaration()) add_traits_after(producer, changes_[subject->call], *call.op, reach, is_refused);
  }
  oddities_ = std::popcount(marks & ~kLayoutMarks);
}

// Of two equally new programs the plainer is worth more: its bugs hurt more people, and it is nearly minimized.
float Novelty::rate(const Program& program) {
  list_traits(program);
  float total = 0;
  for (const auto& [group, key] : traits_) {
    const auto times = static_cast<float>(1 + tried_[key].load(std::memory_order_relaxed));
    total += 1 / (times * times * static_cast<float>(group_sizes_[static_cast<size_t>(group)]));
  }
  return total / static_cast<float>((1 + count_op_calls(program)) * (1 + oddities_));
}

void Novelty::count_as_tried(const Program& program) {
  list_traits(program);
  for (const Trait& trait : traits_) tried_[trait.key].fetch_add(1, std::memory_order_relaxed);
}

}  // namespace stridefuzz
