// Where libFuzzer and the sweep put their programs. It runs them in its own process, or sends them to its job in
// batches.
#pragma once

#include <atomic>
#include <bitset>
#include <utility>

#include "harness/findings/hazard.h"
#include "harness/generate/novelty.h"
#include "harness/generate/sample_pool.h"
#include "harness/os/channel.h"
#include "harness/os/watchdog.h"
#include "harness/worker/setup.h"
#include "harness/worker/tally.h"

namespace stridefuzz {

inline constexpr std::string_view kSteered = "steered around a finding that may crash, hang or corrupt memory";

inline constexpr size_t kMaxInputBytes = 8192;
// libFuzzer scans them after every input, so more would cost speed.
inline constexpr size_t kGuidanceCounters = size_t{1} << 15;

// Shared by the supervisor, one job, and the process that makes the job's programs. It outlives that process, so a
// crash loses no counts and leaves its cause behind.
struct JobState {
  Progress progress;
  std::atomic<int64_t> heartbeat;
  std::atomic<bool> in_target;
  std::atomic<bool> must_stop;
  std::atomic<bool> is_judging;             // a divergence that could turn a green run red
  std::atomic<Clock::time_point> stops_at;  // in a run that has a time budget
  size_t batch_size;                        // as the job has measured it
  int64_t peak_bytes;
  int sampled_share;  // one in this many programs goes to the job although it agrees; none if 0

  // Of libFuzzer: its current input, and how many it has generated.
  size_t input_size;
  std::array<char, kMaxInputBytes> input;
  int64_t runs;
  int64_t runs_with_samples;
  double seconds_with_samples;
  double seconds_with_rules;

  // Of a sweep: 1 + the op that it is at, and how many of that op's programs it has begun.
  size_t unit;
  int64_t begun;
};

// What a job answers to a batch.
struct JobReply {
  std::vector<Hazard> hazards;     // that the generator has not been told of
  std::vector<size_t> leads;       // the positions of the programs that reached new code, if all their ops have a rule
  std::vector<Feedback> feedback;  // one for each program
  std::vector<size_t> suspects;    // ops without a rule that have a new finding

  auto fields() { return std::tie(hazards, leads, feedback, suspects); }
};

class ProgramSink final : private Counter {
 public:
  // libFuzzer sees no branch of PyTorch, so `counters` stand in for them: one for each op and feature of an argument.
  // Without `job`, nothing is sent. Without a target in `setup`, only the reference runs.
  ProgramSink(const Setup& setup, bool has_rules, JobState& state, const Channel* job, SamplePool* samples,
              std::span<uint8_t> counters = {});

  // Gives the verdict if the program ran in this process. A job gets the program if it diverges or has yet to run.
  Verdict put(const Program& program);
  // The same for a program with ops that have no rule, which never runs here. The pool learns what became of `draw`.
  void put_with_samples(const Program& program, std::optional<Draw> draw);
  void flush();

  // Whether it is the turn of such programs, which get a fixed share of the time.
  bool wants_samples();

  // Runs only the reference, which is enough to guide libFuzzer. Gives the program less the calls that are steered
  // around.
  Program trace(const Program& program, bool counts_skips, bool guides = true);

  // From now on, libFuzzer keeps each program that is the first to reach a block of libtorch.
  void follow_blocks() { follows_blocks_ = true; }

  // Makes libFuzzer keep the current input.
  void keep_input();

  // The programs of batches that the job found to reach new code, since this was last asked.
  std::vector<Program> take_leads() { return std::exchange(leads_, {}); }

  // From now on, such calls are skipped.
  void steer_around(const Hazard& hazard);

  // The position of the last call that set a counter for the first time, since this was last asked.
  std::optional<size_t> take_novelty() { return std::exchange(novelty_, std::nullopt); }
  Executor& executor() { return *executor_; }

 private:
  std::string_view veto(const Call& call, const Interpreter& reference) override;
  void compared(const Call& call, const Outcome& outcome) override;
  void guide(const Op& op);
  JobReply send(const std::vector<Program>& programs, const std::vector<Verdict>& verdicts);
  JobReply await_reply();
  void flush_rules();
  void flush_samples();

  JobState& state_;
  const Channel* job_;
  bool sends_batches_;
  std::unique_ptr<Executor> executor_;
  Interpreter reference_{Budget::small()};
  Interpreter layouts_{kSampleBudget, Tracking::LayoutsOnly};
  std::vector<Program> batch_;
  SamplePool* samples_;
  std::vector<Program> sampled_batch_;
  std::vector<std::optional<Draw>> draws_;  // of those
  size_t sampled_ = 0;                      // programs that have been sent
  bool is_turn_of_samples_ = true;
  Clock::time_point turn_began_ = Clock::now();
  std::vector<Program> leads_;
  std::vector<std::vector<Hazard::Like>> hazards_;  // of one call, by op
  std::vector<Hazard> hazards_of_programs_;
  bool sees_only_the_end_;
  std::span<uint8_t> counters_;
  std::bitset<kGuidanceCounters> seen_;
  std::optional<size_t> novelty_;
  bool follows_blocks_ = false;
  size_t block_features_ = 0;
};

}  // namespace stridefuzz
