// The classes of calls that a campaign aims at, and counts.
#pragma once

#include "harness/generate/features.h"

namespace stridefuzz {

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

constexpr uint32_t bit(Reach reach) { return uint32_t{1} << static_cast<int>(reach); }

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

}  // namespace stridefuzz
