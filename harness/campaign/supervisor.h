// Runs jobs in child processes, triages what they find, and restarts those that crash or hang.
#pragma once

#include "harness/campaign/trial.h"

namespace stridefuzz {

// What the jobs do.
class Work {
 public:
  virtual ~Work() = default;

  // In the supervisor, before each start of a job's process and after each end.
  virtual void prepare(size_t /*job*/, Slot& /*slot*/) {}
  virtual void tidy(size_t /*job*/) {}

  // In the job's process, which must exit with status 0 when its work is done or the slot says to stop.
  virtual void perform(size_t job, const Shared<Slot>& slot, Channel& supervisor) = 0;

  // The program that a job was running when it died.
  virtual Program last_program(const Slot& slot) = 0;

  // "12 of 60 s"
  virtual std::string progress(double seconds) const = 0;
};

struct Supervision {
  int jobs = 1;
  std::optional<double> seconds;
  bool fail_fast = false;
};

// Returns when the jobs have ended, with their counts in the trial.
void supervise(Trial& trial, Work& work, const Supervision& supervision);

}  // namespace stridefuzz
