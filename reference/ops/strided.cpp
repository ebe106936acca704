// Views that keep their layout, or are told it outright.
#include "reference/ops/families.h"
#include "reference/ops/primitives.h"

namespace stridefuzz::ops {

void require_valid_layout(const Layout& layout) {
  require(layout.sizes.size() == layout.strides.size(), "sizes-and-strides-differ-in-length");
  for (const int64_t stride : layout.strides) require(stride >= 0, "negative-stride");
  require(layout.storage_offset >= 0, "negative-offset");
  require_valid_sizes(layout.sizes);
}

// Only the storage bounds the result, not `self`. An empty result addresses nothing, so any offset will do.
Tensor as_strided(const Tensor& self, const Ints& sizes, const Ints& strides, OptionalInt storage_offset) {
  Tensor result = self.view({sizes, strides, storage_offset.value_or(self.storage_offset)});
  require_valid_layout(result);
  require(result.fits_storage(), "reaches-past-storage");
  return result;
}

namespace {

Tensor alias(const Tensor& self) { return self.alias(); }

Tensor detach(const Tensor& self) { return untracked(self.alias()); }

Tensor detach_(const Tensor& self) {
  skip_unless(!self.is_adopted, "an op without a rule may have given a view");
  require(!self.tracked_view, "is-a-view");
  return self;
}

Tensor positive(const Tensor& self) {
  require(self.dtype != DType::Bool, "not-for-bool", ErrorClass::NotImplemented);
  return self;
}

}  // namespace

void declare_strided(Table& table) {
  table.begin_family(Family::View);
  table
      .add(
          "as_strided",
          {self(), arg("size", Role::Sizes), arg("stride", Role::Strides), arg("storage_offset", Role::Offset, None{})},
          as_strided)
      .in_place("as_strided_")
      .copied("as_strided_copy", "as_strided_copy.out");
  table.add("alias", {self()}, alias).copied("alias_copy", "alias_copy.out");
  table.add("detach", {self()}, detach).copied("detach_copy", "detach_copy.out");
  table.add("positive", {self()}, positive);

  table.begin_family(Family::InPlaceLayout);
  table.add("detach_", {written_self()}, detach_);
}

}  // namespace stridefuzz::ops
