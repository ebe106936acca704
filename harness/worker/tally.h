// What was compared and what was skipped. Plain data, since it is shared between processes.
#pragma once

#include <array>

#include "harness/generate/reach.h"
#include "harness/oracle/executor.h"
#include "harness/program/op_table.h"

namespace stridefuzz {

struct Tally {
  struct Skips {
    std::array<char, 128> reason;
    int64_t calls;
  };
  struct OpCounts {
    int64_t calls;
    int64_t valid;  // of those
    int64_t skipped;
    std::array<int64_t, kLayoutClasses> by_class;
  };

  int64_t programs;
  int64_t calls;
  int64_t skipped;
  std::array<int64_t, static_cast<size_t>(Reach::Count)> reached;
  std::array<OpCounts, kMaxOps> ops;
  // Both are filled from the front.
  std::array<Skips, 96> skips;
  std::array<Skips, 32> excused;  // differences that are no bug, in calls that were compared

  void count_call(const Op& op, uint32_t reach);
  void count_skip(const Op& op, std::string_view reason);
  void count_excused(std::string_view reason, int64_t count);
  // For a call that was counted as compared.
  void retract(const Op& op, std::string_view reason);
  void add(const Tally& other);

  // Ops that have been compared on a non-contiguous operand.
  int64_t ops_on_non_contiguous() const;

  // Pairs of an op and a class of layouts that have been compared.
  int64_t coverage() const;

 private:
  void count_skips(std::string_view reason, int64_t count);
};

// How far a process that runs programs has come. It outlives the process, so a crash loses no counts.
struct Progress {
  Tally tally;
  size_t position;  // of the call that the target was given last
  // The programs of its batch that are running. None stands for any.
  std::array<size_t, 32> running;
  size_t running_count;
  bool in_twin;
  bool is_batch;
  int64_t steps;  // how often `running` or `in_twin` has changed
};

class Counter : public Monitor {
 public:
  explicit Counter(Progress& progress) : progress_(progress) {}

  void before(const Call& call, const Interpreter& reference) override;
  void reaches(size_t position) override { progress_.position = position; }
  void compared(const Call& call, const Outcome& outcome) override;
  void skipped(const Op& op, std::string_view reason) override { progress_.tally.count_skip(op, reason); }
  void excused(std::string_view reason) override { progress_.tally.count_excused(reason, 1); }
  void enters_twin(bool enters) override;
  void begins_programs(std::span<const size_t> positions) override;
  bool is_in_batch() const override { return progress_.is_batch; }

 protected:
  Progress& progress_;
  Features features_;  // of the operands of the call last seen

 private:
  uint32_t reach_ = 0;
};

}  // namespace stridefuzz
