// One job of a campaign: a process that keeps a maker of programs alive, runs its batches, and triages what diverges.
#pragma once

#include "harness/campaign/program_sink.h"
#include "harness/campaign/target_run.h"

namespace stridefuzz {

// How programs are made: by libFuzzer, or by a sweep.
class Work {
 public:
  virtual ~Work() = default;

  // In the job, before each start of the process that makes them.
  virtual void prepare(size_t /*job*/, JobState& /*state*/) {}
  // After each end of that process.
  virtual void tidy(size_t /*job*/) {}

  // In that process, which must exit with status 0 when its work is done or the state says to stop.
  virtual void perform(size_t job, const Shared<JobState>& state, Channel& channel) = 0;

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

  auto fields() { return std::tie(diagnoses, trouble, gives_up); }
};

// `filed` is how many diagnoses the supervisor has for the jobs.
void run_job(TargetRun& target, Work& work, size_t number, const Shared<JobState>& state, const Channel& supervisor,
             const std::atomic<size_t>& filed);

}  // namespace stridefuzz
