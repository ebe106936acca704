#include "harness/generate/op_classes.h"

namespace stridefuzz {

OpClass class_of(const Op& op) {
  if (op.family == Family::View || op.family == Family::UncheckedView) return OpClass::View;
  if (op.family == Family::InPlaceLayout &&
      (op.find(Role::Dim) || op.find(Role::NewDim) || op.find(Role::Dims) || op.name == "t_" || op.name == "squeeze_"))
    return OpClass::Relayout;
  if (op.family == Family::InPlaceLayout || op.family >= Family::Storage) return OpClass::Other;
  return op.written_param() ? OpClass::Write : OpClass::Copy;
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
