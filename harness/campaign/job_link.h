// A job's side of the conversation with its supervisor.
#pragma once

#include "harness/supervise/recorder.h"
#include "harness/system/channel.h"

namespace stridefuzz {

// Judges a program, and hands a divergence to the supervisor unless the board explains it; a few of those that it
// does explain are handed over too. It waits for the triage, so that a run repeats exactly.
void judge_and_report(Judge& judge, Recorder& recorder, const Program& program, const Slot& slot,
                      const Channel& supervisor);

struct Report {
  Program program;
  Divergence divergence;
  bool recognized = false;
};

// The supervisor's reading of such a message.
Report unpack_report(std::string_view message);

}  // namespace stridefuzz
