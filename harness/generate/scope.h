// The scope of a sweep: which calls of an op it makes, all of them and no others.
#pragma once

#include <functional>
#include <string>

#include "reference/program/program.h"

namespace stridefuzz {

// One bounded space of one-call programs.
struct Block {
  enum Theme : uint8_t {
    Strided,       // every layout of one rank within the bounds, in a storage that is just large enough
    Permuted,      // every dense order of dims at rank 4 or 5
    DTypes,        // every dtype, conjugate and negative bits, scalars and flags, on typical layouts
    SmallStorage,  // storages that cannot grow, or that were shrunk beneath the subject
  };
  Theme theme = Strided;
  int64_t rank = 0;
  size_t level = 0;  // into kLevels
};

struct Level {
  int64_t max_size;
  int64_t max_stride;
  int64_t max_offset;
  int64_t breadth;  // numbers taken from each argument's valid range; kWhole for all
  // Other operands: 0, two typical layouts; 1, four, and sharing the subject's storage; 2, every stride too.
  int partners;
};

inline constexpr int64_t kWhole = 1000;

// Each contains the one before.
inline constexpr Level kLevels[] = {
    {1, 1, 0, 2, 0},      {2, 1, 0, 2, 0},       {2, 2, 0, 2, 0},       {2, 2, 0, 3, 1},
    {2, 2, 0, kWhole, 1}, {2, 2, 1, kWhole, 1},  {3, 2, 1, kWhole, 1},  {3, 3, 1, kWhole, 1},
    {3, 3, 1, kWhole, 2}, {3, 4, 1, kWhole, 2},  {4, 4, 1, kWhole, 2},  {4, 6, 2, kWhole, 2},
    {5, 8, 2, kWhole, 2}, {6, 12, 2, kWhole, 2}, {8, 16, 3, kWhole, 2}, {12, 24, 3, kWhole, 2}};

enum class SweepScope : uint8_t { Quick, Full };

inline int64_t calls_per_op(SweepScope scope) { return scope == SweepScope::Quick ? 183'000 : 3'500'000; }

// For each theme and rank, the highest level at which the op stays near `calls` calls in all.
std::vector<Block> plan_scope(const Op& op, int64_t calls);

// Visits every program of the block, until `visit` returns false. Says whether it got to the end.
bool enumerate(const Op& op, const Block& block, const std::function<bool(const Program&)>& visit);

// "r3:5", "p4:2", "dtypes:4" or "storage:1".
std::string label_of(const Block& block);

// What the labels and levels mean.
std::string scope_legend();

}  // namespace stridefuzz
