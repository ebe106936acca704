// Between the reference's types and libtorch's.
#pragma once

#include <ATen/core/Tensor.h>

#include "reference/program/argument.h"

namespace stridefuzz {

inline constexpr c10::ScalarType kScalarTypes[] = {c10::kBool,  c10::kByte,   c10::kChar,         c10::kShort,
                                                   c10::kInt,   c10::kLong,   c10::kHalf,         c10::kBFloat16,
                                                   c10::kFloat, c10::kDouble, c10::kComplexFloat, c10::kComplexDouble};

inline c10::ScalarType to_torch(DType dtype) { return kScalarTypes[static_cast<size_t>(dtype)]; }

inline std::optional<DType> from_torch(c10::ScalarType type) {
  for (int i = 0; i < kDTypeCount; ++i) {
    if (kScalarTypes[i] == type) return static_cast<DType>(i);
  }
  return std::nullopt;
}

static_assert(static_cast<int>(c10::MemoryFormat::Preserve) == static_cast<int>(MemoryFormat::Preserve) &&
              static_cast<int>(c10::MemoryFormat::ChannelsLast3d) == static_cast<int>(MemoryFormat::ChannelsLast3d));

inline c10::MemoryFormat to_torch(MemoryFormat format) { return static_cast<c10::MemoryFormat>(format); }

inline c10::IntArrayRef to_torch(const Ints& list) { return {list.data(), list.size()}; }

inline c10::Scalar to_torch(const Scalar& scalar) {
  switch (scalar.category) {
    case Category::Bool: return scalar.integer != 0;
    case Category::Integer: return scalar.integer;
    case Category::Floating: return scalar.re;
    default: return c10::complex<double>(scalar.re, scalar.im);
  }
}

inline Scalar from_torch(const c10::Scalar& scalar) {
  if (scalar.isBoolean()) return Scalar::of_bool(scalar.toBool());
  if (scalar.isIntegral(false)) return Scalar::of_int(scalar.toLong());
  if (scalar.isFloatingPoint()) return Scalar::of_float(scalar.toDouble());
  return Scalar::of_complex(scalar.toComplexDouble().real(), scalar.toComplexDouble().imag());
}

inline void read_layout(const at::Tensor& tensor, Layout& layout) {
  if (tensor.unsafeGetTensorImpl()->has_symbolic_sizes_strides()) [[unlikely]] {
    // A stride that wrapped below -2^62 is kept as a symbolic constant.
    const auto value = [](const c10::SymInt& number) { return number.maybe_as_int().value_or(kOverflow); };
    layout = {{}, {}, value(tensor.sym_storage_offset())};
    for (int64_t d = 0; d < tensor.dim(); ++d)
      layout.append_dim(value(tensor.sym_size(d)), value(tensor.sym_stride(d)));
    return;
  }
  const c10::IntArrayRef sizes = tensor.sizes();
  const c10::IntArrayRef strides = tensor.strides();
  layout.sizes.clear();
  layout.strides.clear();
  for (size_t d = 0; d < sizes.size(); ++d) layout.append_dim(sizes[d], strides[d]);
  layout.storage_offset = tensor.storage_offset();
}

}  // namespace stridefuzz
