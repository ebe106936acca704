// Minimizes a divergence of a target other than libtorch's eager, and finds the layer in which it begins.
#pragma once

#include <map>

#include "harness/supervise/sandbox.h"

namespace stridefuzz {

struct Diagnosis {
  Program program;
  Divergence divergence;
  Signature signature;
  std::string layer;  // the lowest of the target's layers that diverges; the target itself if none does
  double seconds = 0;
};

class Diagnostician {
 public:
  Diagnostician(Setup setup, Budget budget, double timeout_seconds, Sandbox& sandbox)
      : setup_(std::move(setup)), budget_(budget), timeout_seconds_(timeout_seconds), sandbox_(sandbox) {}

  std::vector<Verdict> check_all(std::span<const Program> programs) { return check_all(*setup_.target, programs); }
  // On one of the layers, or on eager.
  Verdict check_on(std::string_view layer, const Program& program);

  // What the same release's eager gets wrong is not blamed on another target.
  bool is_eagers(const Program& program);

  // The hits on lower layers that are bad enough to explain a divergence of this kind. A layer runs only if
  // `may_be_known` says so of the calls.
  std::vector<Signature> hits_below(const Program& program, Kind kind,
                                    const std::function<bool(const Signature&)>& may_be_known);

  // Nothing if the program does not diverge when it runs alone in a fresh process.
  std::optional<Diagnosis> diagnose(Program program);

  // Programs that it has run so far.
  int64_t tries() const { return tries_; }

 private:
  Sandbox& sandbox_for(const Target& target);
  std::vector<Verdict> check_all(const Target& target, std::span<const Program> programs, bool brief = false);
  Verdict check(const Target& target, const Program& program) { return check_all(target, {&program, 1}).front(); }
  Verdict check_in_plainest_form(Program& program, std::optional<Kind> sought);
  Program minimize_on(const Target& target, Program program, const Divergence& divergence);
  void go_to_first_wrong_layout(Program& program, Divergence& divergence);
  void generalize(Diagnosis& diagnosis, const Target& cheapest);

  Setup setup_;
  Budget budget_;
  double timeout_seconds_;
  Sandbox& sandbox_;
  Shared<Board> empty_board_;
  std::map<const Target*, Sandbox> others_;
  int64_t tries_ = 0;
};

}  // namespace stridefuzz
