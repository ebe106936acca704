// Makes the smallest case of a hit, finds the layer in which it begins, and gives it a signature.
#pragma once

#include "harness/findings/experiments.h"
#include "harness/findings/finding.h"
#include "harness/minimize/variants.h"

namespace stridefuzz {

enum class Baseline : uint8_t {
  None,
  Implied,     // the same PyTorch without the loaded libraries, or the pinned one beside another
  LayerBelow,  // for a target that the libraries bring
  Given
};

struct TriageSettings {
  const Target* target = nullptr;
  Tuning tuning;
  Budget budget;
  Baseline baseline = Baseline::None;
  std::string release;
  std::string host;
  bool keeps_ops = false;  // of a hit, though plainer ones would show a divergence too
  bool steers = false;     // it serves a campaign, which needs hazards
  // Finds out what only Python can tell of a signature: the function behind an op, or the part of a compiler.
  std::function<void(Signature&, const Hit&)> refine;
};

class Reducer {
 public:
  Reducer(const TriageSettings& settings, Experiments& experiments) : settings_(settings), experiments_(experiments) {}

  Observer subject() const { return {Side::Subject, settings_.target}; }
  Observer baseline() const { return {Side::Baseline, settings_.target}; }
  // A user's compiler has a second one, for what AOTAutograd does before it calls the compiler.
  std::vector<Observer> baselines() const;
  // Eager or a layer, run so that its observations can be laid beside the target's.
  Observer below(std::string_view name) const;

  // In a fresh process, and in the plainest form that diverges. Nothing if none does.
  std::optional<Hit> confirm(Program program, std::optional<Kind> sought = std::nullopt);

  struct Reduced {
    Hit hit;
    std::string layer;  // the first that diverges
    double seconds = 0;
  };
  // It never moves to a divergence that a control has too, unless that control has the hit's own. So a new finding
  // stays new.
  Reduced minimize(Hit hit, std::span<const Tier> tiers = kTiers);

  // The first layer below the target that shows the same; empty if none does.
  std::string_view first_layer(const Hit& hit);

  Signature sign(const Reduced& reduced);

  // Another call that diverges and may be to blame: one that the last call's kernel makes, or a plainer variant.
  std::optional<Hit> suspect_behind(const Hit& hit);

 private:
  // The baseline, eager or a layer. Minimizing must not drift to a divergence that one of these has too.
  struct Control {
    Observer observer;
    bool has_lookalike = false;  // of the hit's, so that only a second run tells the two apart
  };

  std::vector<Hit> failing(Observer own, std::span<const Program> programs, const Divergence& sought,
                           std::span<const Control> controls);
  Program shrink(Observer own, const Hit& hit, std::span<const Control> controls, std::span<const Tier> tiers);
  void go_to_first_wrong_layout(Hit& hit);
  std::vector<Control> controls_of(const Hit& hit);

  const TriageSettings& settings_;
  Experiments& experiments_;
};

}  // namespace stridefuzz
