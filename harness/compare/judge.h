// Runs a program on the reference and on a target, and says where they first differ.
#pragma once

#include <optional>
#include <string>

#include "harness/compare/kind.h"
#include "harness/targets/observer.h"
#include "reference/program/interpreter.h"

namespace stridefuzz {

struct Divergence {
  size_t position = 0;  // of the call
  Kind kind = Kind::Crash;
  std::string detail;
  bool half_done = false;  // the target refused the call, but had changed its operand by then
  std::string origin;      // of a refusal: see Raised
};

using Verdict = std::optional<Divergence>;

// A tensor as a target shows it, with its storage.
struct Sighting {
  Ref ref;
  Observed observed;
  std::vector<uint8_t> bytes;
};

inline Sighting sight(Observer& target, Ref seen, Ref as) {
  Sighting sighting{as};
  target.observe(seen, sighting.observed);
  const std::span<const uint8_t> bytes = target.storage_bytes(sighting.observed.storage);
  sighting.bytes.assign(bytes.begin(), bytes.end());
  return sighting;
}

// Follows a judge through the calls that are no declarations.
class Watcher {
 public:
  virtual ~Watcher() = default;

  virtual void before(const Call& /*call*/, const Interpreter& /*reference*/) {}
  // The reference has run the call, and the target is about to. A reason keeps it from doing so.
  virtual std::string_view veto(const Call& /*call*/, const Interpreter& /*reference*/) { return {}; }
  virtual void compared(const Call& /*call*/, const Outcome& /*outcome*/) {}
  virtual void skipped(const Op& /*op*/, std::string_view /*reason*/) {}

  // For a person who wants to see what the target shows.
  virtual bool wants_sightings() const { return false; }
  virtual void sighted(const Sighting& /*sighting*/) {}
};

class Judge {
 public:
  virtual ~Judge() = default;

  // The program must be well formed.
  virtual Verdict check(const Program& program, Watcher& watcher) = 0;

  virtual std::vector<Verdict> check_all(std::span<const Program> programs, Watcher& watcher) {
    std::vector<Verdict> verdicts;
    for (const Program& program : programs) verdicts.push_back(check(program, watcher));
    return verdicts;
  }

  // Runs the program, and reports the calls that the kernel of its last call makes.
  virtual void trace(const Program& /*program*/, const std::function<void(const Program&)>& /*report*/) {}
};

// Tells the watcher that the calls from `position` on are not run.
inline void skip_rest(const Program& program, size_t position, std::string_view reason, Watcher& watcher) {
  for (; position < program.calls.size(); ++position) {
    if (!program.calls[position].op->is_declaration()) watcher.skipped(*program.calls[position].op, reason);
  }
}

}  // namespace stridefuzz
