// Choices made at random.
#pragma once

#include <initializer_list>

#include "harness/generate/choices.h"

namespace stridefuzz {

// Has its own generator (SplitMix64): libFuzzer reseeds for every mutation, and a seed must mean the same everywhere.
class Random final : public Choices {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  uint64_t next() {
    uint64_t z = state_ += 0x9e3779b97f4a7c15;
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return z ^ (z >> 31);
  }

  int64_t pick(int64_t count) override { return static_cast<int64_t>(below(static_cast<uint64_t>(count))); }
  bool percent(int64_t chance) { return pick(100) < chance; }
  bool rarely(int64_t one_in) override { return pick(one_in) == 0; }

  // In a long range the ends would hardly ever come up, so they get a share of their own.
  int64_t between(int64_t low, int64_t high) override {
    if (high <= low) return low;
    const uint64_t span = static_cast<uint64_t>(high) - static_cast<uint64_t>(low);
    if (span > 8 && percent(30)) return flip() ? low + pick(2) : high - pick(2);
    return static_cast<int64_t>(static_cast<uint64_t>(low) + below(span + 1));
  }

  void begin_call() { strayed_ = false; }
  bool stray() override { return !strayed_ && (strayed_ = percent(kStrayPercent)); }
  bool has_strayed() const override { return strayed_; }

  // The position of a weight, with a chance in proportion to it. They add up to 100.
  int64_t weighted(std::initializer_list<int64_t> percentages) {
    int64_t rest = pick(100);
    int64_t position = 0;
    for (const int64_t weight : percentages) {
      rest -= weight;
      if (rest < 0) break;
      ++position;
    }
    return position;
  }

 private:
  static constexpr int64_t kStrayPercent = 5;

  uint64_t below(uint64_t limit) {
    return static_cast<uint64_t>((static_cast<unsigned __int128>(next()) * limit) >> 64);
  }

  uint64_t state_;
  bool strayed_ = false;
};

// A positive number near where 32-bit or 64-bit arithmetic overflows, also after scaling by an item size.
inline int64_t huge_number(Choices& choices) {
  if (choices.pick(3) == 0) return kInt64Max - choices.pick(3);
  const int64_t power = int64_t{1} << choices.one_of({31, 32, 59, 60, 61, 62, 62});
  return choices.flip() ? power + choices.between(-1, 1) : power - (int64_t{1} << choices.pick(30));
}

inline int64_t extreme_number(Choices& choices) {
  const int64_t magnitude = huge_number(choices);
  return choices.flip() ? magnitude : -magnitude - 1;
}

}  // namespace stridefuzz
