#include "harness/campaign/examiner.h"

#include "harness/campaign/job_link.h"
#include "harness/campaign/selector.h"
#include "harness/generate/editing.h"
#include "harness/minimize/plainer_ops.h"

namespace stridefuzz {
namespace {

constexpr double kSecondsOfGrace = 30;
constexpr int kHeadStartOfErrors = 4;
constexpr size_t kMostWaitingNotes = 4096;
constexpr std::string_view kOutOfTime = "diverges, but the time ran out before it was minimized";

int intricacy(const Signature& hit) {
  const Signature essence = essence_of(hit);
  int total = 3 * exoticness(hit);
  for (size_t i = 0; i < essence.call_count(); ++i)
    total += 2 + essence.call(i).needs.count() + (2 * elaborateness(*essence.call(i).op()));
  return total;
}

}  // namespace

Examiner::Examiner(const Setup& setup, double timeout_seconds, const Board& board, Slot& slot,
                   const Channel& supervisor)
    : target_(*setup.target),
      board_(board),
      slot_(slot),
      supervisor_(supervisor),
      sandbox_(setup, Budget::small(), board),
      diagnostician_(setup, Budget::small(), timeout_seconds, sandbox_) {
  slot.watches_itself = true;
}

std::span<const Signature> Examiner::posted() const {
  return std::span(board_.signatures).first(board_.size.load(std::memory_order_acquire));
}

bool Examiner::avoids(const Signature& calls) {
  for (size_t i = 0; i < posted().size(); ++i) {
    const Signature& known = board_.signatures[i];
    // A finding that has not shown yet may be fixed, a signature may be wider than its bug, and a note could hide an
    // error.
    if (slot_.hits[i] <= misses_[i] || !target_.contract.demands(known.kind) || !known.occurs_in(calls)) continue;
    // Some run all the same, in case another bug hides behind this one.
    constexpr int64_t kOneIn = 32;
    if (++avoided_ % kOneIn == 0 && !is_lethal(known.kind)) return false;
    for (size_t k = 0; k < calls.call_count(); ++k)
      slot_.tally.count_skip(*calls.call(k).op(), "steered around a finding");
    return true;
  }
  return false;
}

std::optional<size_t> Examiner::count_if_recognized(const Signature& hit) {
  for (size_t i = 0; i < posted().size(); ++i) {
    if (!board_.signatures[i].matches(hit)) continue;
    ++slot_.hits[i];
    return i;
  }
  return std::nullopt;
}

std::optional<size_t> Examiner::count_if_recognized(const Hit& hit) {
  std::optional<size_t> known = count_if_recognized(hit.signature);
  for (size_t i = 0; i < hit.below.size() && !known; ++i) known = count_if_recognized(hit.below[i]);
  return known;
}

Examiner::Hit Examiner::hit_of(Program program, const Divergence& divergence) {
  if (target_.style != Style::Whole) end_at(program, divergence.position);
  Hit hit{{}, signature_of_hit(program, divergence, target_.style, Budget::small())};
  if (std::ranges::none_of(posted(), [&](const Signature& known) { return known.matches(hit.signature); })) {
    hit.below = diagnostician_.hits_below(program, divergence.kind, [&](const Signature& calls) {
      return std::ranges::any_of(posted(), [&](const Signature& known) { return known.may_match(calls); });
    });
  }
  hit.program = std::move(program);
  return hit;
}

void Examiner::count_misses(const Program& agreeing) {
  const Signature calls = signature_of_calls(agreeing, Kind::Crash, Budget::small());
  for (size_t i = 0; i < posted().size(); ++i)
    misses_[i] += slot_.hits[i] > 0 && board_.signatures[i].occurs_in(calls) ? 1 : 0;
}

// They were counted as compared when they ran.
void Examiner::leave_out(const Program& program, std::string_view reason) {
  const Op& op = *program.calls.back().op;
  if (slot_.tally.ops[op.index].calls > 0) {
    --slot_.tally.calls;
    --slot_.tally.ops[op.index].calls;
  }
  slot_.tally.count_skip(op, reason);
}

bool Examiner::is_out_of_time() {
  if (!stop_seen_ && slot_.must_stop) stop_seen_ = Clock::now();
  return stop_seen_ && seconds_since(*stop_seen_) > kSecondsOfGrace;
}

void Examiner::diagnose(const Hit& hit) {
  if (!hit.counted && count_if_recognized(hit)) return;
  if (diagnostician_.is_eagers(hit.program))
    return leave_out(hit.program, "eager diverges too, so the target is not blamed");
  if (is_out_of_time()) return leave_out(hit.program, kOutOfTime);
  const std::optional<Diagnosis> diagnosis = diagnostician_.diagnose(hit.program);
  sandbox_.take_tally();
  if (!diagnosis) return leave_out(hit.program, "diverges in a batch, but not alone in a fresh process");
  report_diagnosis(*diagnosis, hit.signature, supervisor_);
  if (!hit.counted) count_if_recognized(hit);
}

void Examiner::diagnose_waiting(bool all) {
  while (!waiting_.empty() && !slot_.must_stop && (all || tries_spent_ <= slot_.tally.programs / 2)) {
    const int64_t before = diagnostician_.tries();
    diagnose(waiting_.extract(waiting_.begin()).mapped());
    tries_spent_ += diagnostician_.tries() - before;
  }
}

void Examiner::examine(const std::vector<Program>& programs) {
  const std::vector<Verdict> verdicts = diagnostician_.check_all(programs);
  slot_.tally.add(sandbox_.take_tally());
  std::multimap<std::pair<Kind, int>, Hit> urgent;
  for (size_t i = 0; i < programs.size(); ++i) {
    const Verdict& verdict = verdicts[i];
    if (!verdict) {
      count_misses(programs[i]);
      continue;
    }
    if (is_lethal(verdict->kind)) slot_.tally.count_call(*programs[i].calls[verdict->position].op, 0);
    Hit hit = hit_of(programs[i], *verdict);
    const std::optional<size_t> known = count_if_recognized(hit);
    hit.counted = known.has_value();
    if (known && !is_sampled(slot_.hits[*known])) continue;
    const int rank = intricacy(hit.signature);
    const bool is_error = target_.contract.demands(verdict->kind);
    const bool is_new_refusal = verdict->kind == Kind::Refuses && !known && origins_.insert(verdict->origin).second;
    if (is_error && (verdict->kind <= Kind::Shape || is_new_refusal)) {
      urgent.emplace(std::pair(verdict->kind, rank), std::move(hit));
    } else if (is_error || waiting_.size() < kMostWaitingNotes) {
      waiting_.emplace(is_error ? rank - kHeadStartOfErrors : rank, std::move(hit));
    } else {
      leave_out(hit.program, kOutOfTime);
    }
  }
  for (const auto& entry : urgent) diagnose(entry.second);
  diagnose_waiting(false);
}

void Examiner::finish() {
  diagnose_waiting(true);
  for (const auto& [rank, hit] : waiting_) {
    if (hit.counted) continue;
    if (target_.contract.demands(hit.signature.kind)) {
      diagnose(hit);
    } else if (!count_if_recognized(hit)) {
      leave_out(hit.program, kOutOfTime);
    }
  }
  waiting_.clear();
}

}  // namespace stridefuzz
