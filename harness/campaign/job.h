// One job of a campaign: a process that keeps a generator of programs alive, runs its batches, and triages what
// diverges.
#pragma once

#include "harness/campaign/program_sink.h"
#include "harness/campaign/sampled_calls.h"
#include "harness/campaign/target_run.h"

namespace stridefuzz {

// A job's share of the ops. Ops with similar names stay together, since they share samples. A short list goes whole to
// every job.
OpPool part_of(const OpPool& ops, size_t job, size_t jobs);

// How programs are made: by libFuzzer, or by a sweep.
class Work {
 public:
  virtual ~Work() = default;

  virtual bool has_unruled_ops() const = 0;
  // Whether programs get random settings. A sweep keeps to the defaults.
  virtual bool varies_usage() const { return false; }
  // Where its processes note the blocks of libtorch that they reach. Null if they do not.
  virtual ReachedBlocks* blocks() const { return nullptr; }
  // Whether the blocks are only counted, and guide nothing.
  virtual bool is_blind() const { return false; }
  virtual uint64_t seed(size_t /*job*/) const { return 0; }

  // In the job, before each start of the process that makes them.
  virtual void prepare(size_t /*job*/, JobState& /*state*/) {}
  // After each end of that process.
  virtual void tidy(size_t /*job*/) {}

  // In that process, a fork of the job, which must exit with status 0 when its work is done or the state says to stop.
  virtual void perform(size_t job, JobState& state, Channel& channel) = 0;

  // The program that it was running when it died.
  virtual Program last_program(const JobState& state) = 0;

  // "12 s"
  virtual std::string progress(double seconds) const = 0;
};

// From a job to its supervisor, who answers with the diagnoses of all jobs that this one has not seen yet.
struct JobReport {
  std::vector<Diagnosis> diagnoses;
  std::string trouble;
  bool gives_up = false;
  std::vector<LastExcuse> excuses;

  auto fields() { return std::tie(diagnoses, trouble, gives_up, excuses); }
};

// `filed` is how many diagnoses the supervisor has for the jobs.
void run_job(TargetRun& target, Work& work, size_t number, const Shared<JobState>& state, const Channel& supervisor,
             const std::atomic<size_t>& filed);

}  // namespace stridefuzz
