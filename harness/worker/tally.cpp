#include "harness/worker/tally.h"

#include <bit>

namespace stridefuzz {
namespace {

void count_under(std::span<Tally::Skips> entries, std::string_view reason, int64_t count) {
  reason = reason.substr(0, entries[0].reason.size() - 1);
  Tally::Skips& entry = *std::find_if(entries.begin(), entries.end() - 1,
                                      [&](const Tally::Skips& s) { return s.calls == 0 || reason == s.reason.data(); });
  if (entry.calls == 0) reason.copy(entry.reason.data(), reason.size());
  entry.calls += count;
}

}  // namespace

void Tally::count_call(const Op& op, uint32_t reach) {
  ++calls;
  ++ops[op.index].calls;
  if ((reach >> static_cast<int>(Reach::Invalid) & 1) == 0) ++ops[op.index].valid;
  for (; reach != 0; reach &= reach - 1) {
    const auto which = static_cast<size_t>(std::countr_zero(reach));
    ++reached[which];
    if (which < kLayoutClasses) ++ops[op.index].by_class[which];
  }
}

void Tally::count_skips(std::string_view reason, int64_t count) {
  skipped += count;
  count_under(skips, reason, count);
}

void Tally::count_excused(std::string_view reason, int64_t count) { count_under(excused, reason, count); }

int64_t Tally::ops_on_non_contiguous() const {
  return std::ranges::count_if(ops, [](const OpCounts& counts) {
    const auto has = [&](Reach layouts) { return counts.by_class[static_cast<size_t>(layouts)] > 0; };
    return counts.valid > 0 &&
           (has(Reach::Permuted) || has(Reach::Gapped) || has(Reach::Broadcast) || has(Reach::Overlapping));
  });
}

void Tally::count_skip(const Op& op, std::string_view reason) {
  ++ops[op.index].skipped;
  count_skips(reason, 1);
}

void Tally::retract(const Op& op, std::string_view reason) {
  OpCounts& counts = ops[op.index];
  if (counts.calls > 0) {
    --calls;
    --counts.calls;
    counts.valid = std::min(counts.valid, counts.calls);
  }
  count_skip(op, reason);
}

int64_t Tally::coverage() const {
  int64_t pairs = 0;
  for (const OpCounts& counts : ops)
    pairs += std::count_if(counts.by_class.begin(), counts.by_class.end(), [](int64_t count) { return count > 0; });
  return pairs;
}

void Tally::add(const Tally& other) {
  programs += other.programs;
  calls += other.calls;
  for (size_t i = 0; i < reached.size(); ++i) reached[i] += other.reached[i];
  for (size_t i = 0; i < op_count(); ++i) {
    if (other.ops[i].calls == 0 && other.ops[i].skipped == 0) continue;
    ops[i].calls += other.ops[i].calls;
    ops[i].valid += other.ops[i].valid;
    ops[i].skipped += other.ops[i].skipped;
    for (size_t c = 0; c < kLayoutClasses; ++c) ops[i].by_class[c] += other.ops[i].by_class[c];
  }
  for (const Skips& entry : other.excused) {
    if (entry.calls > 0) count_excused(entry.reason.data(), entry.calls);
  }
  for (const Skips& entry : other.skips) {
    if (entry.calls > 0) count_skips(entry.reason.data(), entry.calls);
  }
}

void Counter::before(const Call& call, const Interpreter& reference) {
  progress_.position = reference.step_count();
  features_ = operand_features(call, reference);
  reach_ = reach_of(call, features_, reference);
}

void Counter::enters_twin(bool enters) {
  progress_.in_twin = enters;
  ++progress_.steps;
}

void Counter::begins_programs(std::span<const size_t> positions) {
  progress_.running_count = positions.size() <= progress_.running.size() ? positions.size() : 0;
  std::copy_n(positions.begin(), progress_.running_count, progress_.running.begin());
  ++progress_.steps;
}

void Counter::compared(const Call& call, const Outcome& outcome) {
  const uint32_t invalid = outcome.status == Status::Refused ? bit(Reach::Invalid) : 0;
  progress_.tally.count_call(*call.op, reach_ | invalid);
}

}  // namespace stridefuzz
