// How the libFuzzer binary is told what to do: through the environment, since libFuzzer owns its flags.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "harness/program/op_table.h"
#include "harness/worker/sample_recorder.h"

namespace stridefuzz {

// What a job sends first, since it is too much for the environment.
struct Briefing {
  OpTableCopy table;
  std::vector<size_t> ops;  // that programs may call
  SampleLines samples;
  std::vector<std::string> targets;  // of --load

  auto fields() { return std::tie(table, ops, samples, targets); }
};

struct FuzzerSettings {
  static constexpr std::string_view kNoTarget = "none";

  std::string target = "eager";        // STRIDEFUZZ_TARGET; kNoTarget runs the reference alone
  std::vector<std::string> libraries;  // STRIDEFUZZ_LOAD, separated by colons
  std::vector<std::string> known;      // STRIDEFUZZ_KNOWN, likewise; the shipped findings by default
  std::vector<std::string> ops;        // STRIDEFUZZ_OPS, separated by commas
  bool blind = false;                  // STRIDEFUZZ_BLIND: every input is a fresh program

  // STRIDEFUZZ_JOB, set only by a job.
  struct Job {
    int tried_fd = -1;
    int state_fd = -1;
    int channel_fd = -1;
    int64_t runs = -1;  // the job ends when it has generated this many inputs
    int worker_fd = -1;
    int64_t starting_share = 1;  // one in this many inputs of the corpus runs on the target
    uint64_t seed = 0;
    int blocks_fd = -1;
    std::string plugin;  // STRIDEFUZZ_PLUGIN
  } job;

  static FuzzerSettings from_environment();
  std::map<std::string, std::string> to_environment() const;
};

// The command that runs the binary with the flags that suit a job.
std::vector<std::string> fuzzer_command();

}  // namespace stridefuzz
