// Every op of this process: the reference's own, and after them those that are known only by their schemas.
// Processes tell each other of an op by its index, so the table is filled before any of them is forked.
#pragma once

#include <functional>

#include "harness/program/schema.h"

namespace stridefuzz {

inline constexpr size_t kMaxOps = 6144;

size_t op_count();
const Op& op_at(size_t index);

// Of an op that has no rule.
const Schema& schema_of(const Op& op);

inline bool is_checked_op(const Op& op) { return !op.has_rule() && schema_of(op).has_tag(kChecked); }
// Whether it has no rule, and --load defines it or gives it a kernel for the CPU.
inline bool is_of_the_load(const Op& op) { return !op.has_rule() && schema_of(op).has_tag(kLoaded); }
inline bool is_atens(const Op& op) { return op.name.find("::") == std::string::npos; }
inline bool is_custom(const Op& op) { return is_of_the_load(op) && !is_atens(op); }

// Lists the ops of the PyTorch in use. It is asked once, when an op that has no rule is first needed.
void set_op_source(std::function<std::vector<OpListing>()> source);

// Those of the source, in the order of their names.
std::span<const Op* const> unruled_ops();

// The whole table, for a process that has not been forked from this one. It gets the same indices.
struct OpTableCopy {
  std::vector<OpListing> listings;
  std::vector<size_t> of_source;

  auto fields() { return std::tie(listings, of_source); }
};
OpTableCopy copy_op_table();
void restore_op_table(OpTableCopy copy);

// By full name, with or without a rule; null if there is none.
const Op* find_any_op(std::string_view name);

// The op that a stored case declares. It is the source's if that takes the same arguments. Otherwise the case can still
// be read, as when its library is not loaded; the name then goes on meaning the source's op, if there is one.
const Op& op_with_schema(std::string_view schema);

}  // namespace stridefuzz
