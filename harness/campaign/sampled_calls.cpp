#include "harness/campaign/sampled_calls.h"

#include "harness/campaign/program_sink.h"
#include "harness/oracle/usage_drawing.h"
#include "harness/trace/exceptions.h"

namespace stridefuzz {
namespace {

OpPool trusting_among(OpPool pool) {
  std::erase_if(pool, [](const Op* op) { return why_only_sampled(*op).empty(); });
  return pool;
}

}  // namespace

SampledCalls::SampledCalls(const OpPool& pool, RecordedSamples recorded, uint64_t seed, Sandboxes sandboxes)
    : mutator_(pool, trusting_among(pool), std::move(recorded), seed),
      sandboxes_(std::move(sandboxes)),
      dangers_(op_count()),
      excuses_(op_count()),
      is_valid_(op_count()) {
  for (const Op* op : pool) excuses_[op->index] = why_only_sampled(*op);
}

void SampledCalls::vary_usage(const Target& target, Random& random) {
  if (target.vectorizes) mutator_.favour_vector_sizes();
  draw_usage_ = [&](Program& program) { draw_usage(program, target, random); };
}

bool SampledCalls::is_dangerous(const Program& program) const {
  const Op& op = *program.calls.back().op;
  if (dangers_[op.index].empty()) return false;
  const Features features = features_of(program, program.calls.size() - 1, kSampleBudget);
  return std::ranges::any_of(dangers_[op.index],
                             [&](const Signature& danger) { return danger.applies_to(op, features); });
}

SampledCalls::Batch SampledCalls::run(std::vector<Program> made, Tally& tally) {
  Batch batch;
  std::vector<bool> steered;
  for (Program& program : made) {
    steered.push_back(is_dangerous(program));
    if (steered.back()) tally.count_skip(*program.calls.back().op, kSteered);
    if (!steered.back()) batch.programs.push_back(std::move(program));
  }
  batch.verdicts = sandboxes_.run_and_count(batch.programs, tally);
  size_t next = 0;
  for (const bool is_steered : steered) {
    using enum SampleMutator::Result;
    if (is_steered) {
      mutator_.learn(Invalid, {}, false);
      continue;
    }
    const size_t op = batch.programs[next].calls.back().op->index;
    const Verdict& verdict = batch.verdicts[next++];
    const bool is_valid = verdict.compared_last_call && !verdict.outputs.empty();
    mutator_.learn(is_valid                          ? Valid
                   : verdict.excuse == kTwinIsUnsafe ? Fatal
                                                     : Invalid,
                   verdict.outputs, follows_blocks_ && verdict.new_blocks > 0);
    if (verdict.compared_last_call) is_valid_[op] = true;
    if (!is_valid_[op]) excuses_[op] = verdict.excuse.substr(0, 160);
  }
  return batch;
}

SampledCalls::Batch SampledCalls::run(size_t count, Tally& tally) {
  std::vector<Program> made(count);
  made_ += count;
  for (Program& program : made) draw_usage_(program = mutator_.next());
  return run(std::move(made), tally);
}

void SampledCalls::probe(Tally& tally) {
  const OpPool& pool = mutator_.pool();
  constexpr size_t kBatch = 64;
  std::vector<Program> made;
  for (const Op* op : pool) {
    if (!is_valid_[op->index]) made.push_back(mutator_.next_of(*op));
    if (made.size() == kBatch || op == pool.back()) run(std::exchange(made, {}), tally);
  }
}

std::vector<LastExcuse> SampledCalls::excuses() const {
  std::vector<LastExcuse> all;
  for (size_t op = 0; op < excuses_.size(); ++op) {
    if (!is_valid_[op] && !excuses_[op].empty()) all.push_back({op, excuses_[op]});
  }
  return all;
}

}  // namespace stridefuzz
