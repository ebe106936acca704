// Ops that overwrite a tensor's elements and leave its layout alone.
#include "reference/model/access.h"
#include "reference/model/overlap.h"
#include "reference/ops/families.h"
#include "reference/ops/primitives.h"

namespace stridefuzz::ops {

// Copying a tensor onto an identical view does nothing, so it passes no overlap check either.
Tensor copy_(Memory& memory, const Tensor& self, const Tensor& source) {
  if (self.storage == source.storage && self.layout() == source.layout() && self.dtype == source.dtype &&
      self.conj == source.conj && self.neg == source.neg) {
    return self;
  }
  require_no_broadcast_dim(self);
  require_no_partial_overlap(self, source);
  require(broadcast_sizes(self.sizes, source.sizes) == self.sizes, "result-does-not-fit");
  transfer(memory, self, source);
  return self;
}

// Every element gets the same value, so overlap does no harm and is allowed.
Tensor fill_(Memory& memory, const Tensor& self, const Scalar& value) {
  fill(memory, self, checked_cast(value, self.numel() == 1 ? widened(self.dtype) : self.dtype));
  return self;
}

namespace {

// The value is read before anything is written.
Tensor fill_from_tensor(Memory& memory, const Tensor& self, const Tensor& value) {
  require(value.dim() == 0, "too-many-dims");
  return copy_(memory, self, value.storage == self.storage ? clone(memory, value, std::nullopt) : value);
}

Tensor zero_(Memory& memory, const Tensor& self) { return fill_(memory, self, Scalar::of_int(0)); }

}  // namespace

void declare_writes(Table& table) {
  table.begin_family(Family::Write);
  table.add("copy_", {written_self(), arg("src", Role::Source)}, copy_);
  table.add("fill_.Scalar", {written_self(), arg("value", Role::Value)}, fill_).resolves_bits();
  table.add("fill_.Tensor", {written_self(), arg("value", Role::ValueTensor)}, fill_from_tensor).resolves_bits();
  table.add("zero_", {written_self()}, zero_).resolves_bits();
}

}  // namespace stridefuzz::ops
