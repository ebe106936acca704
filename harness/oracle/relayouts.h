// Checks a call that has agreed with its plain twin in further layouts. They are made where they run and share that
// twin, so each costs a fraction of a call that the fuzzer draws and sends.
#pragma once

#include "harness/oracle/executor.h"

namespace stridefuzz {

inline constexpr size_t kFurtherLayouts = 8;

// The programs of a batch in their further layouts, numbered through. The seed decides them, so two processes agree.
class Relayouts {
 public:
  // Only one small call, whose operands hold distinct cells: values that an overlap has repeated would hide a bug.
  static bool suits(const Program& program);

  Relayouts(std::span<const Program> programs, uint64_t seed) : programs_(programs), seed_(seed) {}

  size_t size() const { return programs_.size() * kFurtherLayouts; }
  uint64_t seed_of(size_t number) const { return seed_ + number; }
  Program at(size_t number);

  // Of one that diverges, or that reaches new code.
  struct Noted {
    size_t number = 0;
    Verdict verdict;

    auto fields() { return std::tie(number, verdict); }
  };
  // A call's layouts end at its first divergence, and all end at an unsafe one.
  std::vector<Noted> check(Executor& executor, Monitor& monitor);

 private:
  std::span<const Program> programs_;
  uint64_t seed_;
  const Program* read_ = nullptr;
  Sample sample_;  // of that program
};

}  // namespace stridefuzz
