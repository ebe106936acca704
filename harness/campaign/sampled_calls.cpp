#include "harness/campaign/sampled_calls.h"

#include "harness/trace/exceptions.h"

namespace stridefuzz {

Feedback SampledCalls::feedback_of(const Program& program, const Verdict& verdict) {
  using enum Feedback::Result;
  const size_t op = program.calls.back().op->index;
  const bool is_valid =
      verdict.compared_last_call && !verdict.of_eager.empty() && !verdict.of_eager.back().outputs.empty();
  const bool is_first = verdict.compared_last_call && !is_valid_[op] && !program.calls.back().op->has_rule();
  for (const EagersResults& each : verdict.of_eager) is_valid_[program.calls[each.position].op->index] = true;
  if (verdict.is_unsafe() || verdict.excuse == kTwinIsUnsafe) is_unsafe_[op] = true;
  if (is_first) is_valid_[op] = true;
  if (!is_valid_[op] && count_op_calls(program) == 1) excuses_[op] = verdict.excuse.substr(0, 160);
  if (!is_valid) return {verdict.excuse == kTwinIsUnsafe ? Fatal : Invalid};
  Feedback feedback{Valid, verdict.of_eager.back().outputs, verdict.new_blocks > 0};
  if ((is_first || feedback.reached_new_code) && !verdict.is_unsafe()) {
    Program kept = program;
    verdict.give_results(kept);
    kept.usage.clear();
    feedback.worth_keeping = encode_program(kept);
  }
  return feedback;
}

SampledCalls::Batch SampledCalls::run(std::vector<Program> programs, Tally& tally) {
  Batch batch{std::move(programs)};
  batch.verdicts = sandboxes_.run_and_count(batch.programs, tally);
  for (size_t i = 0; i < batch.programs.size(); ++i) {
    const Verdict& verdict = batch.verdicts[i];
    batch.feedback.push_back(feedback_of(batch.programs[i], verdict));
    batch.feedback.back().has_run = verdict.compared_last_call && !verdict.is_unsafe() &&
                                    std::ranges::count(verdict.divergences, Kind::Refuses, &Divergence::kind) == 0;
  }
  return batch;
}

void SampledCalls::relay(Batch& batch, std::span<const Hazard> hazards, uint64_t seed, Tally& tally) {
  std::vector<size_t> positions;
  std::vector<Program> chosen;
  for (size_t i = 0; i < batch.programs.size(); ++i) {
    const size_t op = batch.programs[i].calls.back().op->index;
    const auto is_about_op = [&](const Hazard& hazard) { return std::cmp_equal(hazard.calls[0].op, op); };
    if (batch.feedback[i].result != Feedback::Result::Valid || batch.verdicts[i].diverges() || is_unsafe_[op] ||
        !Relayouts::suits(batch.programs[i]) || std::ranges::any_of(hazards, is_about_op))
      continue;
    positions.push_back(i);
    chosen.push_back(batch.programs[i]);
  }
  if (chosen.empty()) return;
  Relayouts relayouts(chosen, seed);
  for (auto& [number, verdict] : sandboxes_.run_relaid(chosen, seed, tally)) {
    Program program = relayouts.at(number);
    Feedback feedback = feedback_of(program, verdict);
    Feedback& first = batch.feedback[positions[number / kFurtherLayouts]];
    feedback.layout_seed = relayouts.seed_of(number);
    feedback.has_run = true;
    if (feedback.reached_new_code && !first.reached_new_code) first = std::move(feedback);
    if (!verdict.diverges()) continue;
    batch.programs.push_back(std::move(program));
    batch.verdicts.push_back(std::move(verdict));
  }
}

SampledCalls::Batch SampledCalls::try_out(std::vector<Draw> draws, SamplePool& samples, Tally& tally) {
  std::vector<Program> programs;
  programs.reserve(draws.size());
  for (const Draw& draw : draws) programs.push_back(program_of(samples.laid_out(draw)));
  Batch batch = run(std::move(programs), tally);
  for (size_t i = 0; i < draws.size(); ++i) samples.learn(std::move(draws[i]), batch.feedback[i]);
  return batch;
}

std::vector<LastExcuse> SampledCalls::excuses() const {
  std::vector<LastExcuse> all;
  for (const Op* op : unruled_ops()) {
    const std::string_view text = excuses_[op->index].empty() ? why_only_sampled(*op) : excuses_[op->index];
    if (!is_valid_[op->index] && !text.empty()) all.push_back({op->index, std::string(text)});
  }
  return all;
}

}  // namespace stridefuzz
