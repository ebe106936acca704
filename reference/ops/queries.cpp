// Questions about a tensor's layout.
#include "reference/ops/families.h"
#include "reference/ops/primitives.h"

namespace stridefuzz::ops {
namespace {

int64_t numel(const Tensor& self) { return self.numel(); }

bool is_row_major(const Tensor& self) { return is_contiguous(self); }

bool is_contiguous_in(const Tensor& self, MemoryFormat format) { return is_contiguous(self, format); }

bool is_dense(const Tensor& self) { return is_non_overlapping_and_dense(self); }

MemoryFormat suggested_format(const Tensor& self) { return suggest_memory_format(self); }

// Every stride counts, also of size-1 dims; the dtype does not.
bool is_set_to(const Tensor& self, const Tensor& other) {
  return self.storage == other.storage && self.layout() == other.layout();
}

}  // namespace

void declare_queries(Table& table) {
  table.begin_family(Family::Query);
  table.add("numel", {self()}, numel);
  table.add("is_contiguous", {self()}, is_row_major);
  table.add("is_contiguous.memory_format", {self(), arg("memory_format", Role::MemoryFormat)}, is_contiguous_in);
  table.add("is_non_overlapping_and_dense", {self()}, is_dense);
  table.add("suggest_memory_format", {self()}, suggested_format);
  table.add("is_set_to", {self(), arg("tensor", Role::Broadcast)}, is_set_to);
}

}  // namespace stridefuzz::ops
