// Builds the op table, once.
#include <stdexcept>
#include <unordered_map>

#include "reference/ops/families.h"

namespace stridefuzz {
namespace {

std::vector<Op> build_table() {
  using namespace ops;
  Table table;
  for (const auto declare :
       {declare_inputs, declare_strided, declare_slicing, declare_splitting, declare_reordering, declare_reshaping,
        declare_unit_dims, declare_reinterpreting, declare_resizing, declare_copies, declare_factories, declare_writes,
        declare_elementwise, declare_rearranging, declare_scatters, declare_gradients, declare_queries}) {
    declare(table);
  }
  std::vector<Op> all(std::make_move_iterator(table.ops.begin()), std::make_move_iterator(table.ops.end()));
  for (size_t i = 0; i < all.size(); ++i) all[i].index = i;
  return all;
}

}  // namespace

std::span<const Op> all_ops() {
  static const std::vector<Op> all = build_table();
  return all;
}

const Op* find_op(std::string_view name) {
  static const auto by_name = [] {
    std::unordered_map<std::string_view, const Op*> index;
    for (const Op& op : all_ops()) index.emplace(op.name, &op);
    return index;
  }();
  const auto found = by_name.find(name);
  return found == by_name.end() ? nullptr : found->second;
}

const Op& op_named(std::string_view name) {
  const Op* op = find_op(name);
  if (op == nullptr) throw std::invalid_argument("the reference has no op named '" + std::string(name) + "'");
  return *op;
}

}  // namespace stridefuzz
