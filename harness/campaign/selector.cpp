#include "harness/campaign/selector.h"

#include <bit>

#include "harness/cases/encoding.h"
#include "harness/compare/staging.h"
#include "harness/minimize/plainer_ops.h"

namespace stridefuzz {
namespace {

using enum Feature;

constexpr uint64_t kMakersPerClass = 4;  // that the edge of a storage is tried after
constexpr size_t kPoolSize = 1024;
constexpr FeatureBits kLayoutClass = bit(ZeroD) | bit(Empty) | bit(SizeOne) | bit(FreeStrides) | bit(Offset) |
                                     bit(Permuted) | bit(Gapped) | bit(Broadcast) | bit(Overlapping);
constexpr uint32_t kPlacesInStorage =
    (uint32_t{1} << static_cast<int>(Reach::Overflowing)) - (uint32_t{1} << static_cast<int>(Reach::InsideInput));

uint32_t key_of(std::initializer_list<uint64_t> parts) {
  uint64_t hash = 0;
  for (const uint64_t part : parts) hash = (std::rotl(hash, 29) + part + 1) * 0x9e3779b97f4a7c15;
  return hash >> (64 - std::countr_zero(kTraitCounters));
}

template <typename Visit>
void for_each_bit(uint64_t bits, Visit visit) {
  for (; bits != 0; bits &= bits - 1) visit(static_cast<uint64_t>(std::countr_zero(bits)));
}

bool is_better(const auto& a, const auto& b) { return a.worth > b.worth; }

}  // namespace

int exoticness(const Signature& calls) {
  FeatureBits all = 0;
  for (size_t i = 0; i < calls.call_count(); ++i) {
    for (const FeatureBits bits : calls.call(i).needs.bits) all |= bits;
  }
  return std::popcount(all & (bit(NotFloat32) | bit(SharesStorage) | bit(FixedStorage) | bit(Rank4) | bit(Rank5) |
                              bit(OtherDType) | bit(RaggedStorage))) +
         (3 * std::popcount(all & (bit(Bits) | bit(Huge) | bit(PastStorage))));
}

bool Selector::portray(Candidate& candidate) {
  const Program& program = candidate.program;
  reference_.rewind(0);
  for (const Call& call : program.calls) {
    Features features = operand_features(call, reference_);
    const uint32_t places = reach_of(call, features, reference_) & kPlacesInStorage;
    const auto* first = call.args.empty() ? nullptr : std::get_if<Ref>(&call.args[0]);
    const int64_t length = first != nullptr ? length_along(call, reference_.find(*first)).value_or(2) : 2;
    const Outcome& outcome = reference_.step(call);
    if (outcome.status == Status::Skipped) return false;
    if (call.op->is_declaration()) continue;
    const uint64_t op = call.op->index;
    // Twins mostly share their code with the op that they are named after.
    const float share = elaborateness(*call.op) == 3 ? 0.25F : 1;
    const auto add = [&](float weight, std::initializer_list<uint64_t> parts) {
      candidate.traits.push_back({key_of(parts), weight * share});
    };
    const bool refused = outcome.status == Status::Refused;
    if (refused && target_.style == Style::Whole) candidate.traits.clear();  // nothing else of the program will be seen
    if (refused) add(1, {0, op, stable_hash(outcome.reason)});
    for (size_t slot = 0; slot < call.args.size() && !refused; ++slot) {
      for_each_bit(features.bits[slot], [&](uint64_t feature) {
        add((kLayoutClass >> feature & 1) != 0 ? 1 : 0.25F, {1, op, slot, feature});
      });
    }
    for_each_bit(places, [&](uint64_t place) { add(4, {2, op, place}); });
    if (length < 2 && !refused) add(4, {7, op, static_cast<uint64_t>(length)});

    // Where calls are compiled together, it also matters what made an operand.
    const size_t subject = call.op->written_param().value_or(0);
    const auto* operand = std::get_if<Ref>(&call.args[subject]);
    if (target_.style != Style::Whole || operand == nullptr || program.calls[operand->call].op->is_declaration())
      continue;
    const Op& maker = *program.calls[operand->call].op;
    const auto own_class = static_cast<uint64_t>(class_of(*call.op));
    const auto makers_class = static_cast<uint64_t>(class_of(maker));
    for_each_bit(places, [&](uint64_t place) { add(6, {3, op, makers_class, maker.index % kMakersPerClass, place}); });
    if (refused) continue;
    add(1, {4, op, makers_class});
    // A write to a view is where functionalization has to undo that view.
    const float weight = class_of(*call.op) == Pattern::kAnyWrite && maker.family == Family::View ? 3 : 0.5F;
    add(weight, {5, maker.index, own_class});
    for_each_bit(features.bits[subject] & kLayoutClass,
                 [&](uint64_t feature) { add(weight, {6, maker.index, own_class, feature}); });
  }
  const auto strangeness =
      static_cast<float>(1 + exoticness(signature_of_calls(program, Kind::Crash, Budget::small())));
  const bool runs_alone = target_.batches && reference_.outcome(program.calls.size() - 1).status == Status::Refused;
  candidate.cost =
      strangeness * strangeness * static_cast<float>(1 + count_op_calls(program)) * (runs_alone ? 1.5F : 1);
  return true;
}

float Selector::worth_of(const Candidate& candidate) const {
  float gain = 0;
  for (const Trait& trait : candidate.traits) {
    const auto tried = static_cast<float>(board_.tried[trait.key].load(std::memory_order_relaxed));
    gain += trait.weight / ((1 + (3 * tried)) * (1 + tried));
  }
  return gain / candidate.cost;
}

void Selector::offer(Program program) {
  Candidate candidate{std::move(program)};
  if (count_op_calls(candidate.program) == 0 || !portray(candidate)) return;
  std::sort(candidate.traits.begin(), candidate.traits.end(), [](Trait a, Trait b) { return a.key < b.key; });
  candidate.traits.erase(
      std::unique(candidate.traits.begin(), candidate.traits.end(), [](Trait a, Trait b) { return a.key == b.key; }),
      candidate.traits.end());
  candidate.worth = worth_of(candidate);
  if (candidate.worth <= least_worth_) return;
  if (target_.style == Style::Whole && !stage(candidate.program, target_, Budget::small()).excuses.empty()) return;
  pool_.push_back(std::move(candidate));
  if (pool_.size() >= 2 * kPoolSize) keep_best();
}

void Selector::keep_best() {
  for (Candidate& candidate : pool_) candidate.worth = worth_of(candidate);
  std::nth_element(pool_.begin(), pool_.begin() + kPoolSize, pool_.end(), is_better<Candidate, Candidate>);
  least_worth_ = pool_[kPoolSize].worth;
  pool_.resize(kPoolSize);
}

// Worth only falls, so a candidate whose fresh worth beats the stale one of the next is the best.
std::vector<Program> Selector::take(size_t count) {
  const auto is_worse = [](const Candidate& a, const Candidate& b) { return a.worth < b.worth; };
  std::make_heap(pool_.begin(), pool_.end(), is_worse);
  std::vector<Program> taken;
  while (taken.size() < count && !pool_.empty()) {
    std::pop_heap(pool_.begin(), pool_.end(), is_worse);
    Candidate& best = pool_.back();
    best.worth = worth_of(best);
    if (best.worth < pool_.front().worth) {
      std::push_heap(pool_.begin(), pool_.end(), is_worse);
      continue;
    }
    if (!avoids_(signature_of_calls(best.program, Kind::Crash, Budget::small()))) {
      for (const Trait& trait : best.traits) board_.tried[trait.key].fetch_add(1, std::memory_order_relaxed);
      taken.push_back(std::move(best.program));
    }
    least_worth_ = std::min(least_worth_, best.worth / 4);
    pool_.pop_back();
  }
  if (pool_.size() < kPoolSize / 2) least_worth_ = 0;
  return taken;
}

}  // namespace stridefuzz
