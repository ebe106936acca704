#include "harness/campaign/program_sink.h"

#include <unistd.h>

#include <bit>

#include "harness/generate/editing.h"

namespace stridefuzz {

ProgramSink::ProgramSink(const Setup& setup, bool has_rules, JobState& state, const Channel* job, SamplePool* samples,
                         std::span<uint8_t> counters)
    : Counter(state.progress),
      state_(state),
      job_(job),
      sends_batches_(setup.target != nullptr && !setup.tuning().is_linked()),
      executor_(setup.target != nullptr && !sends_batches_ && has_rules ? setup.start(Budget::small()) : nullptr),
      samples_(samples),
      hazards_(kMaxOps),
      sees_only_the_end_(setup.target != nullptr && setup.target->style == Style::Whole),
      counters_(counters) {
  if (job_ != nullptr) await_reply();
}

void ProgramSink::steer_around(const Hazard& hazard) {
  const Hazard::Like& call = hazard.calls.front();
  if (sees_only_the_end_) return hazards_of_programs_.push_back(hazard);
  if (call.op != Hazard::kAnyOp) return hazards_[call.op].push_back(call);
  for (const Op& op : all_ops()) hazards_[op.index].push_back(call);
}

// Waiting for the triage makes a run repeat exactly.
JobReply ProgramSink::await_reply() {
  const std::optional<std::string> message = job_->receive();
  if (!message) _exit(1);
  JobReply reply;
  unpack(*message, reply);
  for (const Hazard& hazard : reply.hazards) steer_around(hazard);
  for (const size_t op : reply.suspects) {
    if (samples_ != nullptr) samples_->look_closer_at(op_at(op));
  }
  return reply;
}

JobReply ProgramSink::send(const std::vector<Program>& programs, const std::vector<Verdict>& verdicts) {
  job_->send(pack(programs, verdicts));
  return await_reply();
}

std::string_view ProgramSink::veto(const Call& call, const Interpreter& reference) {
  add_outcome_features(features_, *call.op, reference);
  const auto applies = [&](const Hazard::Like& like) { return like.applies_to(*call.op, features_); };
  return std::ranges::any_of(hazards_[call.op->index], applies) ? kSteered : "";
}

void ProgramSink::guide(const Op& op) {
  if (counters_.empty()) return;
  const auto set = [&](uint64_t slot, uint64_t value) {
    const uint64_t key = (value << 16) | (op.index << 4) | slot;
    const size_t counter = (key * 0x9e3779b97f4a7c15) >> (64 - std::countr_zero(kGuidanceCounters));
    // In a job, a feature is reported only once, since each costs libFuzzer a look into a large table.
    if (job_ == nullptr || !seen_[counter]) counters_[counter] = std::max<uint8_t>(counters_[counter], 1);
    if (!seen_[counter]) novelty_ = progress_.position;
    seen_[counter] = true;
  };
  // A refused call reaches no kernel, so only its reason is of interest.
  if (!features_.reason().empty()) return set(Features::kResult + 1, stable_hash(features_.reason()));
  for (size_t slot = 0; slot < features_.bits.size(); ++slot)
    for_each_bit(features_.bits[slot], [&](uint64_t feature) { set(slot, feature); });
  // Kernels choose their loops by the layouts of all operands together.
  constexpr FeatureBits kLayouts = bit(Feature::Permuted) | bit(Feature::ChannelsLast) | bit(Feature::Gapped) |
                                   bit(Feature::Broadcast) | bit(Feature::Overlapping);
  for (size_t slot = 1; slot < Features::kResult; ++slot) {
    for_each_bit(features_.bits[slot] & kLayouts, [&](uint64_t own) {
      for_each_bit(features_.bits[0] & kLayouts, [&](uint64_t first) { set(slot, (first << 8) | own); });
    });
  }
}

void ProgramSink::compared(const Call& call, const Outcome& outcome) {
  Counter::compared(call, outcome);
  guide(*call.op);
  if (!follows_blocks_ || take_new_blocks() == 0) return;
  keep_input();
  novelty_ = progress_.position;
}

void ProgramSink::keep_input() {
  // libFuzzer keeps an input that sets a counter to a new one of these values. `guide` sets counters only to 1.
  constexpr std::array<uint8_t, 7> kCounts{2, 3, 4, 8, 16, 32, 128};
  counters_[block_features_ / kCounts.size() % counters_.size()] = kCounts[block_features_ % kCounts.size()];
  ++block_features_;
}

Program ProgramSink::trace(const Program& program, bool counts_skips, bool guides) {
  bool is_fatal = false;
  if (!hazards_of_programs_.empty()) {
    const std::vector<Features> features = features_in_context(program, layouts_);
    is_fatal = std::ranges::any_of(hazards_of_programs_,
                                   [&](const Hazard& each) { return each.occurs_in(program, features); });
  }
  std::vector<bool> steered(program.calls.size(), is_fatal);
  Interpreter& reference = guides ? reference_ : layouts_;
  reference.rewind(0);
  for (size_t i = 0; i < program.calls.size(); ++i) {
    const Call& call = program.calls[i];
    if (!call.op->is_declaration()) before(call, reference);
    if (reference.step(call).status == Status::Skipped || call.op->is_declaration()) continue;
    if (!veto(call, reference).empty()) steered[i] = true;
    if (!steered[i] && guides) guide(*call.op);
  }
  Program kept = program;
  steered = remove_calls(kept, std::move(steered));
  for (size_t i = 0; i < steered.size() && counts_skips; ++i) {
    if (steered[i] && !program.calls[i].op->is_declaration()) skipped(*program.calls[i].op, kSteered);
  }
  return kept;
}

Verdict ProgramSink::put(const Program& program) {
  // Only this process writes it, so this needs no atomic increment.
  state_.heartbeat.store(state_.heartbeat.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
  if (!executor_) {
    Program kept = trace(program, /*counts_skips=*/true);
    if (sends_batches_ && count_op_calls(kept) > 0) batch_.push_back(std::move(kept));
    if (batch_.size() >= state_.batch_size) flush_rules();
    return {};
  }
  ++progress_.tally.programs;
  progress_.position = program.calls.size() - 1;
  state_.in_target.store(true, std::memory_order_relaxed);
  Verdict verdict = executor_->check(program, *this);
  state_.in_target.store(false, std::memory_order_relaxed);
  // Some programs that agree go to the baseline too, to find the bugs that were fixed.
  const bool is_sampled = state_.sampled_share > 0 && progress_.tally.programs % state_.sampled_share == 0;
  if (job_ != nullptr && (verdict.diverges() || is_sampled)) send({program}, {verdict});
  return verdict;
}

void ProgramSink::put_with_samples(const Program& program, std::optional<Draw> draw) {
  constexpr size_t kBatchInLibtorch = 128;
  state_.heartbeat.store(state_.heartbeat.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
  const bool may_be_steered =
      sees_only_the_end_ || count_op_calls(program) > 1 || !hazards_[program.calls.back().op->index].empty();
  Program kept = may_be_steered ? trace(program, /*counts_skips=*/true, /*guides=*/false) : program;
  if (!has_unruled_op(kept)) return;
  sampled_batch_.push_back(std::move(kept));
  draws_.push_back(std::move(draw));
  // The pool learns only between batches, so the first ones are small if there are few ops.
  const size_t most =
      std::min(sends_batches_ ? state_.batch_size : kBatchInLibtorch, std::max(samples_->pool().size(), sampled_));
  if (sampled_batch_.size() >= most) flush_samples();
}

void ProgramSink::flush_samples() {
  if (sampled_batch_.empty()) return;
  sampled_ += sampled_batch_.size();
  const std::vector<Program> sent = std::exchange(sampled_batch_, {});
  JobReply reply = send(sent, {});
  for (size_t i = 0; i < draws_.size(); ++i) {
    if (sees_only_the_end_ && !draws_[i]) samples_->learn_from_chain(sent[i], reply.feedback.at(i).has_run);
    if (draws_[i]) samples_->learn(std::move(*draws_[i]), reply.feedback.at(i));
    if (!reply.feedback[i].worth_keeping.empty())
      decode_program(reply.feedback[i].worth_keeping, leads_.emplace_back());
  }
  draws_.clear();
}

void ProgramSink::flush_rules() {
  if (batch_.empty()) return;
  const std::vector<Program> sent = std::exchange(batch_, {});
  const JobReply reply = send(sent, {});
  for (const size_t position : reply.leads) leads_.push_back(sent[position]);
  for (size_t i = 0; i < reply.feedback.size() && sees_only_the_end_ && samples_ != nullptr; ++i)
    samples_->learn_from_chain(sent[i], reply.feedback[i].has_run);
}

void ProgramSink::flush() {
  flush_rules();
  flush_samples();
}

bool ProgramSink::wants_samples() {
  constexpr double kShareOfSamples = 0.6;
  constexpr int64_t kProgramsInATurn = 512;
  const bool is_between_batches = is_turn_of_samples_ ? sampled_batch_.empty()
                                  : executor_         ? state_.heartbeat % kProgramsInATurn == 0
                                                      : batch_.empty();
  if (!is_between_batches) return is_turn_of_samples_;
  (is_turn_of_samples_ ? state_.seconds_with_samples : state_.seconds_with_rules) +=
      seconds_since(std::exchange(turn_began_, Clock::now()));
  return is_turn_of_samples_ =
             state_.seconds_with_samples < kShareOfSamples * (state_.seconds_with_samples + state_.seconds_with_rules);
}

}  // namespace stridefuzz
