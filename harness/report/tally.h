// What was compared and what was skipped. Plain data, since it is shared between processes.
#pragma once

#include <array>

#include "harness/identify/features.h"

namespace stridefuzz {

inline constexpr size_t kMaxOps = 320;

// The first eight are classes of an operand's layout.
enum class Reach : uint8_t {
  ZeroD,
  Empty,
  SizeOne,
  Contiguous,
  Permuted,
  Gapped,
  Broadcast,
  Overlapping,
  ChannelsLast,
  FreeStrides,
  Offset,
  SharedStorage,
  ShrunkStorage,
  StorageOf0Bytes,
  StorageOf1Byte,
  InsideInput,
  BeyondInput,
  AtStorageEnd,
  OnePastStorage,
  FarPastStorage,
  Overflowing,
  ExtremeArgument,
  Invalid,
  Count
};

inline constexpr size_t kLayoutClasses = 8;

inline constexpr std::string_view kReachNames[] = {"0-d",
                                                   "empty",
                                                   "size-1",
                                                   "contiguous",
                                                   "permuted",
                                                   "gapped",
                                                   "broadcast",
                                                   "overlapping",
                                                   "channels-last",
                                                   "free strides at size 0 or 1",
                                                   "at an offset",
                                                   "shared storage",
                                                   "shrunk storage",
                                                   "storage of 0 bytes",
                                                   "storage of 1 byte",
                                                   "as_strided inside its input",
                                                   "as_strided beyond its input",
                                                   "as_strided to the storage's end",
                                                   "as_strided one past the storage",
                                                   "as_strided further past it",
                                                   "as_strided overflowing",
                                                   "extreme argument",
                                                   "invalid call"};
static_assert(std::size(kReachNames) == static_cast<size_t>(Reach::Count));

// One bit for each Reach. Call it before the reference runs the call; Invalid is left out.
uint32_t reach_of(const Call& call, const Features& features, const Interpreter& reference);

struct Tally {
  struct Skips {
    std::array<char, 96> reason;
    int64_t calls;
  };
  struct OpCounts {
    int64_t calls;
    int64_t skipped;
    std::array<int64_t, kLayoutClasses> by_class;
  };

  int64_t programs;
  int64_t calls;
  int64_t skipped;
  std::array<int64_t, static_cast<size_t>(Reach::Count)> reached;
  std::array<OpCounts, kMaxOps> ops;
  std::array<Skips, 48> skips;  // filled from the front

  void count_call(const Op& op, uint32_t reach);
  void count_skip(const Op& op, std::string_view reason);
  void add(const Tally& other);

  // Pairs of an op and a class of layouts that have been compared.
  int64_t coverage() const;

 private:
  void count_skips(std::string_view reason, int64_t count);
};

}  // namespace stridefuzz
