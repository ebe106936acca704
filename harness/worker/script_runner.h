// Runs a reproducer in a fresh fork of the Python worker, which spares it the seconds that PyTorch takes to start.
#pragma once

#include "harness/worker/setup.h"

namespace stridefuzz {

struct ScriptEnding {
  enum class How : uint8_t { Passes, Fails, Raises, Dies, Hangs };

  How how = How::Passes;
  std::string error;  // its class
  std::string message;
  std::string site;   // the file and the function that raised
  std::string place;  // see Question

  bool operator==(const ScriptEnding&) const = default;
};

// What is to be found out besides, or done first. python/stridefuzz/worker/causes.py knows the words.
struct Question {
  std::string layer;  // `place` is to say what implements `op` there
  std::string op;
  std::string without;  // a part of Inductor to turn off
};

ScriptEnding run_script(const Setup& setup, const std::string& script, double seconds, const Question& question = {});

}  // namespace stridefuzz
