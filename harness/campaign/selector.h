// Picks, from what the reference has looked at, the programs that are most worth a slow target's time.
#pragma once

#include "harness/supervise/board.h"

namespace stridefuzz {

// A program is worth the features that it would try for the first time, or for one of the first times. Plain programs
// come before exotic ones: their bugs hurt more people, and they are nearly minimized already.
class Selector {
 public:
  // Says whether a program with these calls is to be passed over.
  using Avoids = std::function<bool(const Signature&)>;

  Selector(const Target& target, Board& board, Avoids avoids)
      : target_(target), board_(board), avoids_(std::move(avoids)) {}

  void offer(Program program);

  // The best ones. Their features count as tried from now on, for all jobs.
  std::vector<Program> take(size_t count);

 private:
  struct Trait {
    uint32_t key;
    float weight;
  };
  struct Candidate {
    Program program;
    std::vector<Trait> traits;
    float cost = 1;
    float worth = 0;
  };

  bool portray(Candidate& candidate);
  float worth_of(const Candidate& candidate) const;
  void keep_best();

  const Target& target_;
  Board& board_;
  Avoids avoids_;
  Interpreter reference_{Budget::small(), Tracking::LayoutsOnly};
  std::vector<Candidate> pool_;
  float least_worth_ = 0;
};

// How far a call is from plain float32 tensors and small numbers.
int exoticness(const Signature& calls);

}  // namespace stridefuzz
