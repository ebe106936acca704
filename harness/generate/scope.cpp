#include "harness/generate/scope.h"

#include <fmt/format.h>

#include "harness/generate/odometer.h"
#include "harness/generate/scope_supply.h"

namespace stridefuzz {
namespace {

constexpr int kDescents = 150;

double estimated_calls(const Op& op, const Block& block) {
  Odometer odometer(kLevels[block.level].breadth);
  ScopeSupply supply(op, block, odometer);
  return odometer.estimate(kDescents, [&] { supply.draw(); });
}

// Beyond these levels a theme's space no longer grows.
size_t highest_level(const Block& block) {
  if (block.theme == Block::Strided) return std::size(kLevels) - 1;
  return block.theme == Block::Permuted ? 6 : 10;
}

}  // namespace

std::vector<Block> plan_scope(const Op& op, int64_t calls) {
  struct Share {
    Block block;
    double weight;
  };
  // From the smallest space to the largest, so that what one cannot use goes to the next.
  std::vector<Share> shares{{{Block::Strided, 0}, 1},  {{Block::SmallStorage}, 0.3}, {{Block::Strided, 1}, 1},
                            {{Block::Permuted, 4}, 1}, {{Block::Permuted, 5}, 1},    {{Block::DTypes}, 1},
                            {{Block::Strided, 2}, 2},  {{Block::Strided, 3}, 3}};
  // Ranks at which every call is refused need no more than the lowest level.
  const auto always_refused = [&](const Block& block) {
    const bool has_rank = block.theme == Block::Strided || block.theme == Block::Permuted;
    return has_rank && (block.rank < op.wants.min_rank || block.rank > op.wants.max_rank);
  };
  double weight_left = 0;
  for (const Share& share : shares) weight_left += always_refused(share.block) ? 0 : share.weight;
  auto calls_left = static_cast<double>(calls);
  std::vector<Block> blocks;
  for (auto [block, weight] : shares) {
    double size = estimated_calls(op, block);
    if (!always_refused(block)) {
      const double allowed = calls_left * weight / weight_left;
      for (Block next = block; ++next.level <= highest_level(block);) {
        const double next_size = estimated_calls(op, next);
        if (next_size > allowed) break;
        block = next;
        size = next_size;
      }
      weight_left -= weight;
    }
    calls_left -= size;
    blocks.push_back(block);
  }
  return blocks;
}

bool enumerate(const Op& op, const Block& block, const std::function<bool(const Program&)>& visit) {
  Odometer odometer(kLevels[block.level].breadth);
  ScopeSupply supply(op, block, odometer);
  do {
    if (!visit(supply.draw())) return false;
  } while (odometer.advance());
  return true;
}

std::string label_of(const Block& block) {
  if (block.theme == Block::DTypes) return fmt::format("dtypes:{}", block.level);
  if (block.theme == Block::SmallStorage) return fmt::format("storage:{}", block.level);
  return fmt::format("{}{}:{}", block.theme == Block::Strided ? 'r' : 'p', block.rank, block.level);
}

std::string scope_legend() {
  std::string text =
      "Each op is swept in blocks, written BLOCK:LEVEL. Within a block nothing is sampled.\n"
      "  r0..r3   every layout of that rank within the level's bounds, in a storage just large enough\n"
      "  p4, p5   every dense order of dims; sizes 2 (level 0), one size 1 (1), sizes 1..2 (2-5), sizes 0..2 (6)\n"
      "  dtypes   every dtype and pair of dtypes, conjugate and negative bits, scalars and flags, on typical layouts\n"
      "  storage  storages that cannot grow, are one byte too small, or have no bytes, on typical layouts\n"
      "Each argument also takes the invalid values next to its range, one argument at a time, on the layouts\n"
      "that are contiguous or have all strides 0.\n"
      "  level  sizes  strides  offsets  of each argument's range  other operands\n";
  static constexpr std::string_view kPartners[] = {"2 typical layouts", "4 typical layouts, shared storage",
                                                   "every stride, shared storage"};
  for (size_t i = 0; i < std::size(kLevels); ++i) {
    const Level& level = kLevels[i];
    const char* taken = level.breadth == 2 ? "both ends" : "both ends and the middle";
    text += fmt::format("  {:<6} 0..{:<3} 0..{:<5} 0..{:<5} {:<25} {}\n", i, level.max_size, level.max_stride,
                        level.max_offset, level.breadth == kWhole ? "all" : taken, kPartners[level.partners]);
  }
  return text;
}

}  // namespace stridefuzz
