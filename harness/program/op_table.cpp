#include "harness/program/op_table.h"

#include <fmt/format.h>

#include <deque>
#include <unordered_map>

#include "harness/program/case.h"

namespace stridefuzz {
namespace {

struct UnruledTable {
  std::function<std::vector<OpListing>()> source;
  std::deque<Schema> schemas;
  std::deque<Op> ops;
  std::vector<const Op*> of_source;
  std::unordered_map<std::string_view, const Op*> by_name;
  std::unordered_map<std::string_view, const Op*> by_schema;

  const Op& add(OpListing listing) {
    if (op_count() == kMaxOps) throw InputError(fmt::format("expected at most {} ops", kMaxOps));
    schemas.resize(ops.size());  // the last one may have been malformed
    Schema& schema = schemas.emplace_back(Schema{std::move(listing)});
    Op& op = ops.emplace_back(read_schema(schema));
    op.index = op_count() - 1;
    by_name.emplace(op.name, &op);
    by_schema.emplace(schema.schema, &op);
    return op;
  }
};

UnruledTable& unruled_table() {
  static UnruledTable table;
  return table;
}

UnruledTable& filled_table() {
  UnruledTable& table = unruled_table();
  if (!table.source) return table;
  std::vector<OpListing> listings = std::exchange(table.source, nullptr)();
  std::ranges::sort(listings, {}, &OpListing::schema);
  for (OpListing& listing : listings) {
    const std::string name = op_name_in(listing.schema);
    if (find_op(name) == nullptr && !table.by_name.contains(name))
      table.of_source.push_back(&table.add(std::move(listing)));
  }
  return table;
}

}  // namespace

size_t op_count() { return all_ops().size() + unruled_table().ops.size(); }

const Op& op_at(size_t index) {
  return index < all_ops().size() ? all_ops()[index] : unruled_table().ops.at(index - all_ops().size());
}

const Schema& schema_of(const Op& op) { return unruled_table().schemas.at(op.index - all_ops().size()); }

void set_op_source(std::function<std::vector<OpListing>()> source) {
  if (unruled_table().of_source.empty()) unruled_table().source = std::move(source);
}

std::span<const Op* const> unruled_ops() { return filled_table().of_source; }

OpTableCopy copy_op_table() {
  const UnruledTable& table = unruled_table();
  OpTableCopy copy{{table.schemas.begin(), table.schemas.begin() + std::ssize(table.ops)}, {}};
  for (const Op* op : table.of_source) copy.of_source.push_back(op->index);
  return copy;
}

void restore_op_table(OpTableCopy copy) {
  UnruledTable& table = unruled_table();
  for (OpListing& listing : copy.listings) table.add(std::move(listing));
  for (const size_t index : copy.of_source) table.of_source.push_back(&op_at(index));
}

const Op* find_any_op(std::string_view name) {
  if (const Op* ruled = find_op(name)) return ruled;
  const auto found = filled_table().by_name.find(name);
  return found == unruled_table().by_name.end() ? nullptr : found->second;
}

const Op& op_with_schema(std::string_view schema) {
  if (const Op* ruled = find_op(op_name_in(schema))) return *ruled;
  UnruledTable& table = filled_table();
  if (const auto found = table.by_schema.find(schema); found != table.by_schema.end()) return *found->second;
  Schema declared{{std::string(schema), {}}};
  const Op stored = read_schema(declared);
  const Op* listed = find_any_op(stored.name);
  const auto is_still_there = [&](const Param& param) {
    const size_t position = &param - stored.params.data();
    return position < listed->params.size() && listed->params[position].name == param.name &&
           listed->params[position].role == param.role;
  };
  const bool has_only_grown = listed != nullptr && std::ranges::all_of(stored.params, is_still_there) &&
                              std::ranges::all_of(std::span(listed->params).subspan(stored.params.size()),
                                                  [](const Param& param) { return param.fallback.has_value(); });
  return has_only_grown ? *listed : table.add({std::string(schema), {}});
}

}  // namespace stridefuzz
