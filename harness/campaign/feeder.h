// Feeds a target that runs in a sandbox from the programs that libFuzzer tries on the reference.
#pragma once

#include "harness/campaign/examiner.h"
#include "harness/campaign/fuzzer_settings.h"
#include "harness/campaign/selector.h"
#include "harness/generate/short_programs.h"

namespace stridefuzz {

class Feeder {
 public:
  Feeder(const Setup& setup, const FuzzerSettings& settings, Board& board, Slot& slot, const Channel& supervisor);

  // Offers slices of the program and fresh chains to the selector. Runs a batch when enough have been offered.
  void feed(const Program& program);
  void finish() { examiner_.finish(); }

 private:
  const Target& target_;
  int64_t runs_;  // -1 if there is no limit
  Slot& slot_;
  OpPool pool_;
  ShortPrograms short_programs_{pool_};
  Examiner examiner_;
  Selector selector_;
  Random random_;
  int64_t offered_ = 0;
};

}  // namespace stridefuzz
