// A job's dealings with a target that runs in a sandbox: batches, steering and diagnoses.
#pragma once

#include <map>
#include <set>

#include "harness/identify/diagnosis.h"
#include "harness/system/channel.h"
#include "harness/system/watchdog.h"

namespace stridefuzz {

// It diagnoses in the job, so that all cores share the dearest part of a campaign. The supervisor confirms and files.
class Examiner {
 public:
  Examiner(const Setup& setup, double timeout_seconds, const Board& board, Slot& slot, const Channel& supervisor);

  // Whether these calls lead to an error that this job has seen already. If so, they are counted as skipped.
  bool avoids(const Signature& calls);

  // The worst kinds are diagnosed at once. The others wait until enough programs have run to pay for them.
  void examine(const std::vector<Program>& programs);

  // Diagnoses what still waits. If the job has to stop, errors get a last while, and the rest is counted as skipped.
  void finish();

 private:
  struct Hit {
    Program program;
    Signature signature;
    std::vector<Signature> below;  // what the target's layers make of the program
    bool counted = false;          // as a hit of a signature on the board
  };

  std::span<const Signature> posted() const;
  std::optional<size_t> count_if_recognized(const Signature& hit);
  std::optional<size_t> count_if_recognized(const Hit& hit);
  Hit hit_of(Program program, const Divergence& divergence);
  void count_misses(const Program& agreeing);
  void diagnose(const Hit& hit);
  void diagnose_waiting(bool all);
  bool is_out_of_time();
  void leave_out(const Program& program, std::string_view reason);

  const Target& target_;
  const Board& board_;
  Slot& slot_;
  const Channel& supervisor_;
  Sandbox sandbox_;
  Diagnostician diagnostician_;
  std::multimap<int, Hit> waiting_;  // the plainest first; errors count as plainer than they are
  std::vector<int64_t> misses_ =
      std::vector<int64_t>(kMaxSignatures);  // programs that a signature fits, and that agree
  int64_t avoided_ = 0;
  int64_t tries_spent_ = 0;
  std::optional<Clock::time_point> stop_seen_;
  std::set<std::string> origins_;  // of the refusals met so far
};

}  // namespace stridefuzz
