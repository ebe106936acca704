#include "harness/generate/op_classes.h"

#include <algorithm>

#include "harness/program/op_table.h"

namespace stridefuzz {

OpClass class_of(const Op& op) {
  if (op.family == Family::View || op.family == Family::UncheckedView) return OpClass::View;
  if (op.family == Family::InPlaceLayout &&
      (op.find(Role::Dim) || op.find(Role::NewDim) || op.find(Role::Dims) || op.name == "t_" || op.name == "squeeze_"))
    return OpClass::Relayout;
  if (op.family == Family::InPlaceLayout || op.family >= Family::Storage) return OpClass::Other;
  return op.written_param() ? OpClass::Write : OpClass::Copy;
}

Computation computation_of(const Op& op) {
  using enum Computation;
  const auto has = [&](std::initializer_list<std::string_view> names) {
    return std::ranges::any_of(op.params,
                               [&](const Param& param) { return std::ranges::count(names, param.name) > 0; });
  };
  if (op.params.empty() || op.params[0].name.starts_with("grad")) return Other;
  if (op.has_rule() ? op.family == Family::Elementwise : schema_of(op).has_tag("pointwise")) return Pointwise;
  if (has({"groups"})) return Convolution;
  if (has({"kernel_size", "output_size"})) return Pooling;
  if (has({"padding", "pad"})) return Padding;
  if (has({"eps", "half_to_float"})) return Norm;
  if (has({"mat2", "batch2", "vec"})) return Product;
  if (has({"index", "indices"})) return Indexing;
  if (!op.has_rule()) return schema_of(op).has_tag("reduction") || has({"keepdim"}) ? Reduction : Other;
  if (has({"tensors"})) return Joining;
  return op.family == Family::Rearranging ? Rearranging : Other;
}

std::string stem_of(const Op& op) {
  std::string_view stem = op.base_name();
  if (stem.ends_with('_')) stem.remove_suffix(1);
  if (stem == "resize_as") return "resize";
  if (op.family == Family::ViewCopy) stem.remove_suffix(std::string_view("_copy").size());
  if (stem.starts_with("unsafe_")) stem.remove_prefix(std::string_view("unsafe_").size());
  return std::string(stem);
}

}  // namespace stridefuzz
