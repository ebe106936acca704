#include "harness/minimize/minimizer.h"

#include <map>
#include <unordered_set>

#include "harness/program/encoding.h"

namespace stridefuzz {
namespace {

// Equal for variants with the same ops, and the same unusual things about their calls.
using Group = std::vector<uint64_t>;

Group group_of(const Variant& variant) {
  Group group{variant.complexity.returned, variant.complexity.is_large ? 1U : 0U,
              static_cast<uint64_t>(variant.complexity.marks), static_cast<uint64_t>(variant.complexity.settings)};
  for (const Call& call : variant.program.calls) {
    if (!call.op->is_declaration()) group.push_back(call.op->index);
  }
  for (const Features& features : variant.features) {
    for (const FeatureBits bits : features.marks().bits) group.push_back(bits);
  }
  return group;
}

class Minimizer {
 public:
  Minimizer(Variant start, Variants& variants, const Tuning& tuning, const WhichFail& which_fail)
      : best_(std::move(start)),
        variants_(variants),
        tuning_(tuning),
        which_fail_(which_fail),
        polish_left_(tuning.polish) {}

  Program run(std::span<const Tier> tiers) && {
    const auto gets_further = [&](Tier tier) {
      constexpr int kLongProgram = 32;
      size_t room = best_.complexity.calls > kLongProgram ? 4 : SIZE_MAX;
      for (bool has_more = true; has_more;) {
        if (take_first_failing(choose(tier, room, has_more))) return true;
      }
      return false;
    };
    while (std::ranges::any_of(tiers, gets_further)) {
    }
    return std::move(best_.program);
  }

 private:
  bool is_polish(const Variant& variant) const {
    return variant.complexity == best_.complexity && !best_.complexity.is_large;
  }

  // Within a group the passes' order stays, since the variants nearest to the failing one are likeliest to fail too.
  // A long program has as many variants as calls, and each is as long, so only its boldest are made at a time.
  std::vector<Variant> choose(Tier tier, size_t& room, bool& has_more) {
    const bool is_large = best_.complexity.is_large;
    std::vector<Variant> chosen;
    std::unordered_set<std::string> offered;
    std::map<Group, int> planned;
    variants_.visit(best_, tier, [&](Variant variant) {
      if (std::tie(variant.complexity, variant.weight) >= std::tie(best_.complexity, best_.weight)) return false;
      const std::string bytes = encode_program(variant.program);
      if (tried_.contains(bytes) || !offered.insert(bytes).second) return false;
      if (variant.complexity != best_.complexity) {
        const Group group = group_of(variant);
        const int before = planned[group]++;
        // One small step from the best so far is worth a try, whatever has failed before.
        const bool is_first_step = before == 0 && tier != Tier::Random;
        if (!is_first_step && (failures_[group] + before) / (is_large ? 8 : 1) >= tuning_.tries) return false;
      }
      chosen.push_back(std::move(variant));
      return chosen.size() == room;
    });
    has_more = chosen.size() == room;
    room *= 2;
    std::ranges::stable_sort(chosen, [&](const Variant& a, const Variant& b) {
      return a.complexity != b.complexity ? a.complexity < b.complexity : is_large && a.weight < b.weight;
    });
    int polish = polish_left_;
    std::erase_if(chosen, [&](const Variant& variant) { return is_polish(variant) && polish-- <= 0; });
    has_more = has_more && !chosen.empty();
    return chosen;
  }

  bool take_first_failing(std::vector<Variant> chosen) {
    for (size_t first = 0; first < chosen.size(); first += tuning_.width) {
      const std::span<Variant> some = std::span(chosen).subspan(first, std::min(tuning_.width, chosen.size() - first));
      std::vector<Program> programs;
      for (const Variant& variant : some) programs.push_back(variant.program);
      const std::vector<bool> fails = which_fail_(programs);
      for (size_t i = 0; i < some.size(); ++i) {
        if (fails[i]) continue;
        tried_.insert(encode_program(programs[i]));
        if (some[i].complexity != best_.complexity) ++failures_[group_of(some[i])];
        if (is_polish(some[i])) --polish_left_;
      }
      const auto failing = std::find(fails.begin(), fails.end(), true);
      if (failing == fails.end()) continue;
      best_ = std::move(some[failing - fails.begin()]);
      return true;
    }
    return false;
  }

  Variant best_;
  Variants& variants_;
  const Tuning& tuning_;
  const WhichFail& which_fail_;
  int polish_left_;
  std::map<Group, int> failures_;  // tries that lost the divergence
  std::unordered_set<std::string> tried_;
};

}  // namespace

Program minimize(const Program& program, Variants& variants, const Tuning& tuning, const WhichFail& which_fail,
                 std::span<const Tier> tiers) {
  std::optional<Variant> start = variants.measure(program);
  return start ? Minimizer(std::move(*start), variants, tuning, which_fail).run(tiers) : program;
}

}  // namespace stridefuzz
