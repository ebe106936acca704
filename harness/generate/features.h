// What is unusual about a call: the classes of its operands' layouts and of its arguments.
#pragma once

#include <array>
#include <bit>
#include <string>

#include "reference/program/interpreter.h"

namespace stridefuzz {

enum class Feature : uint8_t {
  // Marks: what a plain call, on a contiguous float32 vector, would not have.
  ZeroD,
  Rank2,
  Rank3,
  Rank4,
  Rank5,
  Rank6,
  Empty,
  SizeOne,
  NonContiguous,
  FreeStrides,
  Offset,
  NotFloat32,
  Bits,
  SharesStorage,
  PastStorage,
  FixedStorage,
  OtherSizes,
  Negative,
  Huge,
  BeyondDim,
  Given,
  RaggedStorage,  // its bytes make no whole number of cells
  Resized,        // of an out that the call resizes
  // Details, which tell cases with the same marks apart.
  Permuted,
  ChannelsLast,
  NonDense,
  Gapped,
  Broadcast,
  Overlapping,
  Long,
  SpareStorage,
  Bool,
  Integral,
  Narrow,
  Wide,
  Complex,
  Conj,
  Neg,
  SameTensor,
  OtherDType,
  Zero,
  One,
  Several,
  AtEnd,
  Absent,
  Fraction,
  Preserve,
  // Only for compiled functions: see features_in_context.
  Input,    // the operand is an input of the program
  Aliased,  // an earlier tensor lies in its storage too
  Partial,  // its elements, in order, are not just the cells of its storage
  Fewer,    // the result has fewer elements than the first operand had
  More,
  Outside,  // it has an element in a cell of the same storage in which that operand had none
  Count
};

using FeatureBits = uint64_t;

constexpr FeatureBits bit(Feature feature) { return FeatureBits{1} << static_cast<int>(feature); }
constexpr FeatureBits bit_if(bool holds, Feature feature) { return holds ? bit(feature) : 0; }
inline constexpr FeatureBits kMarks = bit(Feature::Permuted) - 1;
inline constexpr FeatureBits kLayoutMarks =
    (bit(Feature::NotFloat32) - 1) & ~(bit(Feature::Rank4) | bit(Feature::Rank5) | bit(Feature::Rank6));

// Without a rule, these count as marks too.
inline constexpr FeatureBits kOverlaps = bit(Feature::Broadcast) | bit(Feature::Overlapping);

template <typename Visit>
void for_each_bit(uint64_t bits, Visit visit) {
  for (; bits != 0; bits &= bits - 1) visit(static_cast<uint64_t>(std::countr_zero(bits)));
}

// Plain data, since it is shared between processes.
struct Features {
  static constexpr size_t kResult = kMaxParams;

  std::array<FeatureBits, kMaxParams + 1> bits{};  // by parameter, then of the first result
  std::array<char, 40> refusal{};                  // why the reference refuses the call, if it does

  std::string_view reason() const { return refusal.data(); }
  void set_reason(std::string_view reason);

  bool has(Feature feature) const;  // in any argument
  bool includes(const Features& other) const;
  Features marks() const;
  int count() const;
  bool operator==(const Features&) const = default;
};

// Where a parameter's features are. Of an op that has no rule only the tensors have any, and the last slot may serve
// several.
std::optional<size_t> slot_of(const Op& op, size_t param);

FeatureBits layout_features(const Layout& layout);

// The size of the dim that the call works along, if it is plain which.
std::optional<int64_t> length_along(const Call& call, const Tensor* subject);

// Before the reference runs the call.
Features operand_features(const Call& call, const Interpreter& reference);
// After it has.
void add_outcome_features(Features& features, const Op& op, const Interpreter& reference);

// Both steps, for the call at `position`.
Features features_of(const Program& program, size_t position, Budget budget);

// Of each call that is no declaration, with those features that depend on the rest of the program.
std::vector<Features> features_in_context(const Program& program, Interpreter& reference);

}  // namespace stridefuzz
