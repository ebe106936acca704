// What libFuzzer's callbacks do, for every fuzzer of programs.
#pragma once

#include <deque>
#include <span>
#include <unordered_map>
#include <utility>

#include "harness/generate/mutator.h"

namespace stridefuzz {

// Reads an input: the compact form, or a text case, so that seeds and regressions can be given as they are.
bool read_input(std::span<const uint8_t> input, Program& program);

// LLVMFuzzerCustomMutator and LLVMFuzzerCustomCrossOver. Both give the size of what they wrote.
class InputMutator {
 public:
  // Of `candidates` mutations it keeps the one that `rate` likes best. The input that it writes is the whole program.
  using Rate = std::function<float(const Program&)>;
  InputMutator(OpPool pool, bool blind, ProgramShape shape = {}, int candidates = 1, Rate rate = nullptr,
               SamplePool* samples = nullptr, Probes probes = {})
      : mutator_(std::move(pool), shape, samples, std::move(probes)),
        has_long_chains_(shape.longest_chain > shape.most_calls),
        blind_(blind),
        candidates_(candidates),
        rate_(std::move(rate)) {}

  size_t mutate(std::span<const uint8_t> input, std::span<uint8_t> out, unsigned seed);
  size_t cross(std::span<const uint8_t> first, std::span<const uint8_t> second, std::span<uint8_t> out, unsigned seed);

  // Whether the next programs are to have ops without a rule.
  void use_samples(bool uses) { uses_samples_ = uses; }
  // That of the program that was written last, if it tries one call.
  std::optional<Draw> take_draw() { return std::exchange(draw_, std::nullopt); }

  // The program that was written last, if `input` is that; which saves decoding it.
  const Program* just_written(std::span<const uint8_t> input) const;

  // Says which call of an input did something new. Mutations of that input then work on that call.
  void remember_focus(std::span<const uint8_t> input, size_t position);

  // For a program that turned out, after libFuzzer had dropped it, to reach new code. It is written once more as it is,
  // and then gets some turns of mutation.
  void follow(Program lead) { unkept_.push_back(std::move(lead)); }
  // Whether the input that was written last is such a program.
  bool wrote_lead() const { return wrote_lead_; }

  // It is written once more as it is, in turns with mutations, so that a large corpus does not hold those up.
  void put_off(std::span<const uint8_t> input, bool needs_samples) {
    put_off_[needs_samples ? 1 : 0].emplace_back(input.begin(), input.end());
  }

 private:
  std::optional<size_t> write_for_lead(std::span<uint8_t> out, unsigned seed);
  size_t write(const Program& program, std::span<uint8_t> out);
  template <typename Draw>
  size_t write_best(Draw draw, std::span<uint8_t> out, unsigned seed);

  Mutator mutator_;
  bool has_long_chains_;
  bool blind_;
  int candidates_;
  Rate rate_;
  Program best_;
  Program first_;
  Program shortened_;
  Program second_;
  std::string bytes_;
  const Program* written_ = nullptr;
  uint64_t count_ = 0;
  std::deque<Program> unkept_;
  std::deque<Program> turns_;  // of leads; the latest go first
  bool wrote_lead_ = false;
  bool uses_samples_ = false;
  std::optional<Draw> draw_;
  bool has_parent_ = false;                                  // `first_` is one, and all its ops have a rule
  std::array<std::deque<std::vector<uint8_t>>, 2> put_off_;  // those with rules alone, and the others
  // `first_` serves for this many more mutations, since reading a parent costs a third of one.
  int reuses_left_ = 0;
  std::optional<size_t> focus_;
  std::unordered_map<size_t, size_t> focus_by_input_;  // by the input's hash
};

}  // namespace stridefuzz
