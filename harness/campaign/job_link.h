// A job's side of the conversation with its supervisor.
#pragma once

#include "harness/identify/diagnosis.h"
#include "harness/supervise/recorder.h"
#include "harness/system/channel.h"

namespace stridefuzz {

// Judges a program, and hands a divergence to the supervisor unless the board explains it; a few of those that it
// does explain are handed over too. It waits for the triage, so that a run repeats exactly.
void judge_and_report(Judge& judge, Recorder& recorder, const Program& program, const Slot& slot,
                      const Channel& supervisor);

// The 16th hit of a signature, the 256th, the 4096th and so on, which are minimized although they are recognized.
bool is_sampled(int64_t hits);

// Hands over what the job has made of a hit, and waits until the board has it.
void report_diagnosis(const Diagnosis& diagnosis, const Signature& hit, const Channel& supervisor);

struct Report {
  Program program;
  Divergence divergence;
  bool recognized = false;
  std::optional<Diagnosis> diagnosis;  // then the rest is empty
  Signature hit;                       // that it was made of
};

// The supervisor's reading of such a message.
Report unpack_report(std::string_view message);

}  // namespace stridefuzz
