// Makes the smallest case of a hit, finds the layer in which it begins, and gives it a signature.
#pragma once

#include "harness/findings/evidence.h"
#include "harness/findings/finding.h"
#include "harness/findings/needs.h"

namespace stridefuzz {

enum class Baseline : uint8_t {
  None,
  Unloaded,    // the same PyTorch without the loaded libraries
  LayerBelow,  // likewise, for a target that they bring
  Given
};

struct TriageSettings {
  const Target* target = nullptr;
  Pace pace;
  Budget budget;
  Baseline baseline = Baseline::None;
  std::string release;
  std::string host;
  bool keeps_ops = false;  // of a hit, though plainer ones would show a divergence too
};

class Reducer {
 public:
  Reducer(const TriageSettings& settings, Experiments& experiments) : settings_(settings), experiments_(experiments) {}

  Observer subject() const { return {Side::Subject, settings_.target}; }
  Observer baseline() const { return {Side::Baseline, settings_.target}; }
  // Eager or a layer, run so that its observations can be laid beside the target's.
  Observer below(std::string_view name) const;

  // In a fresh process, and in the plainest form that diverges. Nothing if none does.
  std::optional<Hit> confirm(Program program, std::optional<Kind> sought = std::nullopt);

  struct Reduced {
    Hit hit;
    std::string layer;
    double seconds = 0;
  };
  // No step leads to a divergence that the baseline, eager or a layer shows, unless that one shows the hit's too; nor
  // to one that an avoided signature matches. So a new finding stays new.
  Reduced minimize(Hit hit, std::span<const Signature> avoided);

  // With only what the case needs in order to fail. `is_known` tells which nearby divergences have another cause.
  Signature signature_for(const Reduced& reduced, const Signature& met,
                          const std::function<bool(const Signature&)>& is_known, std::optional<Program>& worse_sibling);

  // Equal texts mean one cause: one missing check, one function that raises, or one earlier call that is already wrong.
  std::string cause_of(const Reduced& reduced);

  // Another call that diverges and may be to blame: one that the last call's kernel makes, or a plainer twin.
  std::optional<Hit> suspect_behind(const Hit& hit);

  Signature signature_of(const Hit& hit) const {
    return signature_of_hit(hit.program, hit.worst(), settings_.target->style,
                            budget_for(hit.program, settings_.budget));
  }

 private:
  // Someone whose divergences are not the ones sought.
  struct Rival {
    Observer observer;
    bool has_lookalike = false;  // of the hit's, so that only a second run tells the two apart
  };

  std::vector<Hit> failing(Observer own, std::span<const Program> programs, const Divergence& sought,
                           std::span<const Rival> rivals, std::span<const Signature> avoided);
  Program shrink(Observer own, const Hit& hit, std::span<const Rival> rivals, std::span<const Signature> avoided);
  void go_to_first_wrong_layout(Hit& hit, std::span<const Signature> avoided);
  std::vector<Rival> rivals_of(const Hit& hit);
  std::string_view first_layer(const Hit& hit);
  void generalize(const Reduced& reduced, Signature& signature);

  const TriageSettings& settings_;
  Experiments& experiments_;
};

}  // namespace stridefuzz
