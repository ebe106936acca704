// Ops that return a copy of a tensor in which one view of it is replaced.
#include "reference/ops/families.h"
#include "reference/ops/primitives.h"

namespace stridefuzz::ops {
namespace {

// The whole storage is copied, so that the layout survives with its gaps and offset; unless a dim is broadcast.
Tensor clone_with_storage(Memory& memory, const Tensor& self) {
  if (has_broadcast_dim(self)) return clone(memory, self, std::nullopt);
  require(self.storage->nbytes % itemsize(self.dtype) == 0, "does-not-divide");
  return untracked(
      as_strided(clone(memory, whole_storage(self), std::nullopt), self.sizes, self.strides, self.storage_offset));
}

template <auto View, typename... Arguments>
Tensor scatter(Memory& memory, const Tensor& self, const Tensor& source, Arguments... arguments) {
  Tensor result = clone_with_storage(memory, self);
  const Tensor part = View(result, arguments...);
  memory.note_overflow_in(part);
  require(part.sizes == source.sizes, "sizes-differ");
  copy_(memory, part, source);
  return result;
}

}  // namespace

void declare_scatters(Table& table) {
  const Param source = arg("src", Role::Patch);

  table.begin_family(Family::Scatter, /*resolves_bits=*/true);
  table
      .add("slice_scatter",
           {self(), source, arg("dim", Role::Dim, 0), arg("start", Role::Bound, None{}),
            arg("end", Role::Bound, None{}), arg("step", Role::Step, 1)},
           scatter<slice, int64_t, OptionalInt, OptionalInt, int64_t>)
      .wants({.min_rank = 1})
      .patches("slice.Tensor")
      .copied_out("slice_scatter.out");
  table
      .add("select_scatter", {self(), source, arg("dim", Role::Dim), arg("index", Role::Index)},
           scatter<select, int64_t, int64_t>)
      .wants({.min_rank = 1})
      .patches("select.int");
  table
      .add(
          "diagonal_scatter",
          {self(), source, arg("offset", Role::Diagonal, 0), arg("dim1", Role::Dim, 0), arg("dim2", Role::OtherDim, 1)},
          scatter<diagonal, int64_t, int64_t, int64_t>)
      .wants({.min_rank = 2})
      .patches("diagonal");
  table
      .add("as_strided_scatter",
           {self(), source, arg("size", Role::Sizes), arg("stride", Role::Strides),
            arg("storage_offset", Role::Offset, None{})},
           scatter<as_strided, const Ints&, const Ints&, OptionalInt>)
      .patches("as_strided");
}

}  // namespace stridefuzz::ops
