// Turns a divergence into a finding: confirms it, minimizes it, finds what it needs and who is to blame.
#pragma once

#include "harness/identify/diagnosis.h"
#include "harness/identify/ledger.h"

namespace stridefuzz {

class Triage {
 public:
  // Called when a new finding gets a witness, which is then its last.
  using OnWitness = std::function<void(const Finding&)>;

  Triage(const Setup& setup, Budget budget, double timeout_seconds, Ledger& ledger, OnWitness on_witness);

  struct Result {
    Finding* finding;   // null if eager diverges too
    Program minimized;  // empty if the divergence was recognized without minimizing
    std::string layer;
    Divergence divergence;  // of the program that was given
  };

  // With `always_minimize`, also a divergence that matches a signature, in case another bug hides behind it.
  // It counts no hit.
  Result identify(Program program, const Divergence& divergence, bool always_minimize);

  // Confirms and files what a job has made of a hit.
  Finding& adopt(const Diagnosis& diagnosis, const Signature& hit);

  // Runs a whole program with full patience.
  Verdict check(const Program& program);

  std::vector<Sighting> sightings(const Program& program) {
    return sandbox_.sightings(program, patience_for(program, false));
  }

  Signature signature_of_hit(const Program& program, const Divergence& divergence) const;
  // Whether the finding shows only with the loaded libraries.
  bool needs_libraries(const Program& program, Kind kind);

  Sandbox& sandbox() { return sandbox_; }
  Diagnostician& diagnostician() { return diagnostician_; }

 private:
  struct Failure {
    Program program;  // ends with the call that diverges
    Divergence divergence;
    double seconds_to_minimize = 0;
    std::string layer;
  };

  Result identify(Failure failure, bool always_minimize, int depth);
  Finding* recognize(const Program& program, const Signature& hit);
  Result identify_frugally(const Program& program, const Divergence& divergence, bool always_minimize);
  Witness witness_of(const Failure& failure, const Signature& signature, const Finding& finding) const;
  Finding& attribute(const Failure& minimized, const Signature& hit, int depth);
  std::optional<Failure> nested_failure(const Failure& failure);
  Finding& file(const Failure& failure, const Signature& signature);
  Finding& file_flaky(const Failure& failure);

  Patience patience_for(const Program& program, bool brief) const;
  std::optional<Kind> brief_check(const Program& program, Kind sought);
  std::optional<Failure> confirm(Program program);

  Setup setup_;
  Budget budget_;
  double timeout_seconds_;
  Ledger& ledger_;
  OnWitness on_witness_;
  Sandbox sandbox_;
  Diagnostician diagnostician_{setup_, budget_, timeout_seconds_, sandbox_};
};

}  // namespace stridefuzz
