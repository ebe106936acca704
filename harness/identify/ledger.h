// The findings of one target in one run, and which signature stands for which.
#pragma once

#include <deque>

#include "harness/identify/finding.h"
#include "harness/supervise/board.h"
#include "harness/system/shared_memory.h"

namespace stridefuzz {

class Ledger {
 public:
  Finding& add(Finding finding);

  // From now on hits of this signature count for the finding.
  void learn(Finding& finding, const Signature& signature);

  // Lists the finding, and lets jobs recognize it by themselves.
  void publish(Finding& finding);

  // Lets jobs recognize it, but lists it only if they do.
  void expect(Finding& finding);

  // Its signatures, which must not be published, no longer match anything.
  void retire(const Finding& finding);

  // Has jobs pass over hits of the signature, without their ever being taken for the finding.
  void mute(Finding& finding, const Signature& signature);

  struct Match {
    Finding* finding;
    Signature signature;
  };
  std::optional<Match> match(const Signature& hit);
  bool may_match(const Signature& calls) const;

  Finding* find(std::string_view id);

  // The new finding that a further signature belongs to: one on the same op and in the same layer, which shows the
  // same kind of divergence, or whose marks contain this one's or are contained in them. With `across_twins`, the
  // twins of an op count as that op, and an equal `cause` is enough.
  Finding* relative_of(const Signature& signature, bool needs_libraries, bool across_twins, const std::string& cause,
                       std::string_view layer);

  // Moves a job's counts of hits to the findings.
  void collect_hits(Slot& slot);

  std::deque<Finding>& findings() { return findings_; }
  const std::deque<Finding>& findings() const { return findings_; }
  const Shared<Board>& board() const { return board_; }

 private:
  struct Entry {
    Match match;
    bool posted = false;
  };

  void post(Finding& finding, const Signature& signature);

  std::deque<Finding> findings_;
  std::vector<Entry> entries_;
  Shared<Board> board_;
  std::vector<Finding*> posted_for_;  // by position on the board
};

}  // namespace stridefuzz
