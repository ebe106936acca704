// Choices made in every possible way, one after the other.
#pragma once

#include <vector>

#include "harness/generate/random.h"

namespace stridefuzz {

// Run the same drawing code again after each `advance`. The first decision changes slowest.
class Odometer final : public Choices {
 public:
  // Of a range, a sweep takes at most `breadth` numbers: its ends, and the rest evenly between them.
  explicit Odometer(int64_t breadth) : breadth_(breadth) {}

  // An invalid argument ends the branching: what follows it takes its first value.
  int64_t pick(int64_t count) override {
    if (count <= 1 || strayed_) return 0;
    if (position_ == wheels_.size()) wheels_.push_back({sampler_ != nullptr ? sampler_->pick(count) : 0, count});
    return wheels_[position_++].value;
  }

  int64_t between(int64_t low, int64_t high) override {
    if (high <= low) return low;
    const int64_t count = std::min(high - low + 1, breadth_);
    // Invalid values of later arguments are tried with this one at its ends, not at each value.
    const int64_t step = pick(count);
    if (step != 0 && step != count - 1) stay_valid();
    return low + (step * (high - low) / (count - 1));
  }

  // The ways of being invalid are all tried, so the next decision still branches.
  bool stray() override {
    if (straying_ || stays_valid_) return false;
    return straying_ = flip();
  }
  bool has_strayed() const override { return straying_; }
  bool rarely(int64_t /*one_in*/) override { return false; }

  void stay_valid() override { stays_valid_ = true; }
  void end_argument() override { strayed_ = straying_; }

  // False when every way has been taken.
  bool advance() {
    restart();
    while (!wheels_.empty() && ++wheels_.back().value == wheels_.back().count) wheels_.pop_back();
    return !wheels_.empty();
  }

  // Estimates how many ways there are from random descents (Knuth's estimator), always the same ones.
  template <typename Draw>
  double estimate(int descents, Draw draw) {
    Random sampler(0);
    sampler_ = &sampler;
    double total = 0;
    for (int i = 0; i < descents; ++i) {
      draw();
      double ways = 1;
      for (const Wheel& wheel : wheels_) ways *= static_cast<double>(wheel.count);
      total += ways;
      wheels_.clear();
      restart();
    }
    sampler_ = nullptr;
    return total / descents;
  }

 private:
  struct Wheel {
    int64_t value;
    int64_t count;
  };

  void restart() {
    position_ = 0;
    straying_ = strayed_ = stays_valid_ = false;
  }

  int64_t breadth_;
  std::vector<Wheel> wheels_;
  size_t position_ = 0;
  bool straying_ = false;
  bool strayed_ = false;
  bool stays_valid_ = false;
  Random* sampler_ = nullptr;
};

}  // namespace stridefuzz
