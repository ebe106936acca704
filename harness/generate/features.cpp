#include "harness/generate/features.h"

#include <bit>

#include "reference/model/cursor.h"
#include "reference/model/dense_strides.h"

namespace stridefuzz {
namespace {

using enum Feature;

constexpr int64_t kHuge = int64_t{1} << 30;

bool is_huge(int64_t value) { return value >= kHuge || value <= -kHuge; }

FeatureBits rank_features(int64_t rank) {
  if (rank < 2) return bit_if(rank == 0, ZeroD);
  return (bit(Rank2) << (std::min<int64_t>(rank, 6) - 1)) - bit(Rank2);
}

FeatureBits sizes_features(const Ints& sizes) {
  FeatureBits bits = rank_features(length_of(sizes));
  for (const int64_t size : sizes) {
    bits |= bit_if(size == 0, Empty) | bit_if(size == 1, SizeOne) | bit_if(size < 0, Negative) |
            bit_if(size >= 8, Long) | bit_if(is_huge(size), Huge);
  }
  return bits;
}

FeatureBits dtype_features(DType dtype) {
  const Category kind = category(dtype);
  return bit_if(dtype != DType::Float32, NotFloat32) | bit_if(kind == Category::Bool, Bool) |
         bit_if(kind == Category::Integer, Integral) | bit_if(kind == Category::Complex, Complex) |
         bit_if(itemsize(dtype) < 4, Narrow) | bit_if(itemsize(dtype) > 4, Wide);
}

FeatureBits tensor_features(const Tensor& tensor) {
  const int64_t needed = exact_mul(cells_needed(tensor), itemsize(tensor.dtype));
  return layout_features(tensor) | dtype_features(tensor.dtype) | bit_if(tensor.conj || tensor.neg, Bits) |
         bit_if(tensor.conj, Conj) | bit_if(tensor.neg, Neg) | bit_if(!tensor.storage->resizable, FixedStorage) |
         bit_if(needed == kOverflow || needed > tensor.storage->nbytes, PastStorage) |
         bit_if(needed < tensor.storage->nbytes, SpareStorage) |
         bit_if((tensor.storage->nbytes & (itemsize(tensor.dtype) - 1)) != 0, RaggedStorage);
}

FeatureBits number_features(int64_t value) {
  return bit_if(value < 0, Negative) | bit_if(is_huge(value), Huge) | bit_if(value == 0, Zero) |
         bit_if(value == 1, One) | bit_if(value > 1, Several);
}

FeatureBits list_features(const Ints& list, Role role) {
  if (role == Role::Sizes || role == Role::Shape || role == Role::ViewSizes || role == Role::DimShape ||
      role == Role::Expansion) {
    return sizes_features(list);
  }
  FeatureBits bits = bit_if(list.empty(), Absent) | bit_if(list.size() > 1, Long);
  for (const int64_t value : list) bits |= number_features(value);
  return bits;
}

FeatureBits scalar_features(const Scalar& value) {
  return bit_if(value.category == Category::Bool, Bool) | bit_if(value.category == Category::Floating, Fraction) |
         bit_if(value.category == Category::Complex, Complex) | bit_if(value.category != Category::Integer, Given) |
         bit_if(value.integer < 0 || value.re < 0, Negative) |
         bit_if(value.integer > 127 || value.integer < -128, Huge);
}

bool runs_along_dim(Role role) { return role >= Role::Index && role <= Role::Count; }

FeatureBits value_features(const Call& call, size_t position, const Tensor* subject) {
  const Arg& arg = call.args[position];
  const Role role = call.op->params[position].role;
  switch (type_of(arg)) {
    case ArgType::None: return bit(Absent);
    case ArgType::Int: {
      const int64_t value = std::get<int64_t>(arg);
      const std::optional<int64_t> length = runs_along_dim(role) ? length_along(call, subject) : std::nullopt;
      if (!length) return number_features(value);
      return number_features(value) | bit_if(value > *length || value < -*length, BeyondDim) |
             bit_if(value == *length, AtEnd);
    }
    case ArgType::Ints: return list_features(std::get<Ints>(arg), role);
    case ArgType::Scalar:
      return scalar_features(std::get<Scalar>(arg)) |
             bit_if(call.op->params[position].fallback.value_or(arg) != arg, Given);
    case ArgType::Bool: return bit_if(std::get<bool>(arg), Given);
    case ArgType::DType: return dtype_features(std::get<DType>(arg));
    case ArgType::MemoryFormat: {
      const auto format = std::get<MemoryFormat>(arg);
      return bit_if(call.op->params[position].fallback != arg, Given) |
             bit_if(format == MemoryFormat::Preserve, Preserve) |
             bit_if(format >= MemoryFormat::ChannelsLast, ChannelsLast);
    }
    default: return 0;
  }
}

FeatureBits batch_mates_of(const Tensor& tensor, const Program& program, const Interpreter& reference) {
  FeatureBits bits = 0;
  for (int32_t i = 0; std::cmp_less(i, reference.step_count()); ++i) {
    const Op* op = program.calls[i].op;
    for (int32_t k = 0; k < reference.outcome(i).result_count && op->returns != Returns::Storage; ++k) {
      const Tensor& other = *reference.find({i, k});
      bits |= other.identity == tensor.identity ? bit_if(op == &input_op(), Feature::Input)
                                                : bit_if(other.storage == tensor.storage, Feature::Aliased);
    }
  }
  return bits;
}

// Tensors of real size are compared by their first and last cells alone.
bool reaches_outside(const Tensor& result, const Tensor& operand) {
  constexpr int64_t kMostListed = 4096;
  if (result.storage != operand.storage || result.dtype != operand.dtype || result.is_empty()) return false;
  if (operand.is_empty() || result.storage_offset < operand.storage_offset ||
      cells_needed(result) > cells_needed(operand))
    return true;
  if (has_overflowed(result) || has_overflowed(operand) || is_non_overlapping_and_dense(operand) ||
      std::max({result.numel(), operand.numel(), cells_needed(operand)}) > kMostListed)
    return false;
  std::vector<bool> held(cells_needed(operand));
  Cursor own(operand);
  for (int64_t left = operand.numel(); left > 0; --left, own.next()) held[own.cell()] = true;
  Cursor other(result);
  for (int64_t left = result.numel(); left > 0; --left, other.next()) {
    if (!held[other.cell()]) return true;
  }
  return false;
}

Features step_in_context(const Program& program, Interpreter& reference) {
  const auto position = static_cast<int32_t>(reference.step_count());
  const Call& call = program.calls[position];
  Features features = operand_features(call, reference);
  std::optional<Tensor> subject;
  for (size_t p = 0; p < call.args.size() && call.op->has_rule(); ++p) {
    FeatureBits& bits = features.bits[p];
    for_each_ref(call.args[p], [&](Ref ref) {
      const Tensor* tensor = reference.find(ref);
      if (tensor == nullptr) return;
      bits |= batch_mates_of(*tensor, program, reference) |
              bit_if((bits & (bit(NonContiguous) | bit(Offset) | bit(SpareStorage))) != 0, Partial);
      if (p == 0 && !subject) subject = *tensor;
    });
  }
  reference.step(call);
  add_outcome_features(features, *call.op, reference);
  if (const Tensor* result = reference.find({position, 0}); result != nullptr && subject) {
    features.bits[Features::kResult] |= bit_if(result->numel() < subject->numel(), Fewer) |
                                        bit_if(result->numel() > subject->numel(), More) |
                                        bit_if(reaches_outside(*result, *subject), Outside);
  }
  return features;
}

}  // namespace

std::optional<int64_t> length_along(const Call& call, const Tensor* subject) {
  const std::optional<size_t> position = call.op->find(Role::Dim);
  if (subject == nullptr || !position) return std::nullopt;
  const int64_t dim = std::get<int64_t>(call.args[*position]);
  if (dim < -subject->dim() || dim >= subject->dim()) return std::nullopt;
  return subject->sizes[dim < 0 ? dim + subject->dim() : dim];
}

void Features::set_reason(std::string_view reason) {
  refusal = {};
  reason.copy(refusal.data(), refusal.size() - 1);
}

bool Features::has(Feature feature) const {
  return std::any_of(bits.begin(), bits.end(), [&](FeatureBits each) { return (each & bit(feature)) != 0; });
}

bool Features::includes(const Features& other) const {
  for (size_t i = 0; i < bits.size(); ++i) {
    if ((other.bits[i] & ~bits[i]) != 0) return false;
  }
  return other.refusal[0] == '\0' || other.refusal == refusal;
}

Features Features::marks() const {
  Features kept = *this;
  for (FeatureBits& each : kept.bits) each &= kMarks;
  kept.bits[kResult] &= ~bit(Empty);  // it mostly follows from the operands, so it is only a detail
  return kept;
}

int Features::count() const {
  int total = reason().empty() ? 0 : 1;
  for (const FeatureBits each : bits) total += std::popcount(each);
  return total;
}

std::optional<size_t> slot_of(const Op& op, size_t param) {
  if (op.has_rule()) return param;
  if (!op.params[param].is_tensor()) return std::nullopt;
  const auto earlier = std::ranges::count_if(std::span(op.params).first(param), &Param::is_tensor);
  return std::min<size_t>(earlier, kMaxParams - 1);
}

FeatureBits layout_features(const Layout& layout) {
  FeatureBits bits = sizes_features(layout.sizes) | bit_if(layout.storage_offset != 0, Offset) |
                     bit_if(is_huge(layout.storage_offset), Huge);
  const bool empty = (bits & bit(Empty)) != 0;
  int64_t plain_stride = 1;
  for (int64_t d = layout.dim() - 1; d >= 0; --d) {
    if (layout.strides[d] != plain_stride) bits |= bit(empty || layout.sizes[d] == 1 ? FreeStrides : NonContiguous);
    bits |= bit_if(is_huge(layout.strides[d]), Huge);
    plain_stride = exact_mul(plain_stride, std::max<int64_t>(layout.sizes[d], 1));
  }
  if ((bits & bit(NonContiguous)) == 0) return bits;
  bits |= bit_if(suggest_memory_format(layout) != MemoryFormat::Contiguous, ChannelsLast);
  if (is_non_overlapping_and_dense(layout)) return bits | bit(Permuted);
  return bits | bit(NonDense) | bit_if(has_broadcast_dim(layout), Broadcast) |
         bit(may_overlap_itself(layout) ? Overlapping : Gapped);
}

Features operand_features(const Call& call, const Interpreter& reference) {
  Features features;
  SmallVector<const Tensor*, 4> earlier;
  for (size_t p = 0; p < call.args.size(); ++p) {
    const std::optional<size_t> slot = slot_of(*call.op, p);
    if (!slot) continue;
    FeatureBits& bits = features.bits[*slot];
    if (call.op->has_rule()) bits = value_features(call, p, earlier.empty() ? nullptr : earlier[0]);
    for_each_ref(call.args[p], [&](Ref ref) {
      const Tensor* tensor = reference.find(ref);
      if (tensor == nullptr) return;
      bits |= call.op->params[p].role == Role::Storage ? bit_if(!tensor->storage->resizable, FixedStorage)
                                                       : tensor_features(*tensor);
      for (const Tensor* other : earlier) {
        bits |= bit_if(other->storage == tensor->storage, SharesStorage) | bit_if(other == tensor, SameTensor);
      }
      const bool is_peer = call.op->family == Family::Elementwise || call.op->family == Family::Write;
      if (!earlier.empty()) {
        bits |= bit_if(is_peer && earlier[0]->sizes != tensor->sizes, OtherSizes) |
                bit_if(earlier[0]->dtype != tensor->dtype, OtherDType);
      }
      earlier.push_back(tensor);
    });
  }
  return features;
}

void add_outcome_features(Features& features, const Op& op, const Interpreter& reference) {
  const auto last = static_cast<int32_t>(reference.step_count() - 1);
  const Outcome& outcome = reference.outcome(last);
  if (outcome.status == Status::Refused) {
    features.set_reason(outcome.reason);
    // A refused write has no result; what stands in for it is a storage that it could not have grown.
    for (size_t p = 0; p < op.params.size() && op.written_param(); ++p) {
      const bool receives = op.params[p].written || op.family == Family::InPlaceLayout;
      if (receives) features.bits[Features::kResult] |= features.bits[p] & bit(FixedStorage);
    }
  }
  if (const std::optional<size_t> out = outcome.resized ? op.find(Role::Out) : std::nullopt)
    features.bits[*out] |= bit(Resized);
  if (const Tensor* result = reference.find({last, 0})) {
    features.bits[Features::kResult] = bit_if(result->is_empty(), Empty) | bit_if(outcome.result_count > 1, Several);
  }
}

Features features_of(const Program& program, size_t position, Budget budget) {
  Interpreter reference(budget);
  reference.run(program, position);
  Features features = operand_features(program.calls[position], reference);
  reference.step(program.calls[position]);
  add_outcome_features(features, *program.calls[position].op, reference);
  return features;
}

std::vector<Features> features_in_context(const Program& program, Interpreter& reference) {
  std::vector<Features> all;
  reference.rewind(0);
  for (const Call& call : program.calls) {
    if (call.op->is_declaration()) {
      reference.step(call);
    } else {
      all.push_back(step_in_context(program, reference));
    }
  }
  return all;
}

}  // namespace stridefuzz
