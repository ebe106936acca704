// The memory that a supervisor shares with the processes in which a target runs.
#pragma once

#include <atomic>

#include "harness/identify/signature.h"
#include "harness/report/tally.h"

namespace stridefuzz {

inline constexpr size_t kMaxSignatures = 8192;
inline constexpr size_t kTraitCounters = size_t{1} << 18;
inline constexpr size_t kMaxInputBytes = 8192;

// Written by the supervisor: the signatures that need no triage any more. It only grows.
struct Board {
  std::atomic<size_t> size;
  std::array<Signature, kMaxSignatures> signatures;

  // Written by all jobs: how often each trait of a program has been tried on a slow target.
  std::array<std::atomic<uint32_t>, kTraitCounters> tried;

  void post(const Signature& signature) {
    signatures.at(size) = signature;
    ++size;
  }
};

// Written by one job. It outlives the job's process, so a crash loses no counts and leaves its cause behind.
struct Slot {
  Tally tally;
  std::array<int64_t, kMaxSignatures> hits;  // by position on the board
  std::atomic<int64_t> heartbeat;
  std::atomic<bool> in_target;       // a program is being judged
  std::atomic<bool> must_stop;       // set by the supervisor
  std::atomic<bool> watches_itself;  // it runs the target in a sandbox, and stops when it has finished with its hits
  size_t position;                   // of the call that the target was given last

  // A fuzzing job: its current input, and how many it has generated.
  size_t input_size;
  std::array<char, kMaxInputBytes> input;
  int64_t runs;

  // A sweeping job: 1 + the unit that it is in, and how many of that unit's programs it has begun.
  size_t unit;
  int64_t begun;

  // Only the job writes it, so this needs no atomic increment.
  void beat() { heartbeat.store(heartbeat.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed); }
};

}  // namespace stridefuzz
