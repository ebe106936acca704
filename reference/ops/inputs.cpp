// The declarations of storages and inputs, and the statement that resizes a storage beneath its tensors.
#include "reference/ops/families.h"
#include "reference/ops/primitives.h"

namespace stridefuzz::ops {
namespace {

// Cell i of the k-th storage holds 16k + i + 1, so that cells differ within and between storages. It starts over at
// the largest integer that the dtype holds exactly. In every other storage, every other value is negative.
Number default_value(DType dtype, int64_t storage, int64_t cell) {
  const int64_t position = (16 * storage) + cell;
  if (dtype == DType::Bool) return {__builtin_parityll(position + storage) == 0 ? 1.0 : 0.0};
  int64_t period = int64_t{1} << 24;
  if (itemsize(dtype) == 1) period = 127;
  if (itemsize(dtype) == 2) period = dtype == DType::BFloat16 ? 251 : 2039;
  auto value = static_cast<double>((position < period ? position : position % period) + 1);
  if (storage % 2 == 1 && cell % 2 == 1 && dtype != DType::UInt8) value = -value;
  return {value, is_complex(dtype) ? value + 100 : 0};
}

Tensor storage(Memory& memory, DType dtype, int64_t cells, const std::optional<Scalars>& values, bool resizable) {
  require(cells >= 0, "negative-size");
  require(!values || std::ssize(*values) == cells, "wrong-number-of-values");
  for (size_t i = 0; values && i < values->size(); ++i) {
    require(cast((*values)[i].number(), dtype).defined, "value-is-not-exact-in-dtype");
  }
  const int64_t size = itemsize(dtype);
  require(exact_mul(cells, size) != kOverflow, "storage-size-overflows");
  Storage& made = memory.allocate(cells * size);
  made.resizable = resizable;
  for (int64_t i = 0; i < cells && memory.tracks_values(); ++i) {
    encode(values ? (*values)[i].number() : default_value(dtype, made.index, i), dtype, &made.bytes[i * size],
           &made.defined[i * size]);
  }
  return {{{0}, {1}}, &made, dtype};
}

Tensor input(const Tensor& source, const Ints& sizes, const Ints& strides, int64_t offset, OptionalDType dtype,
             bool conj, bool neg) {
  const Tensor made{{sizes, strides, offset}, source.storage, dtype.value_or(source.dtype), conj, neg};
  require_valid_layout(made);
  require(made.fits_storage(), "reaches-past-storage");
  require(!conj || is_complex(made.dtype), "needs-complex-dtype");
  require(!neg || category(made.dtype) >= Category::Floating, "needs-floating-dtype");
  return made;
}

void resize_storage(Invocation& call) {
  const int64_t nbytes = std::get<int64_t>(call.args[1]);
  skip_unless(nbytes >= 0, "outside the op's preconditions");
  call.memory.resize(*call.tensors[0]->storage, nbytes);
}

}  // namespace

void declare_inputs(Table& table) {
  table.begin_family(Family::Declaration);
  table
      .add("storage",
           {arg("dtype", Role::DType), arg("size", Role::Count), keyword(arg("values", Role::Values, None{})),
            keyword(arg("resizable", Role::Flag, Arg(true)))},
           storage)
      .returns(Returns::Storage);
  table.add("input",
            {arg("storage", Role::Storage), keyword(arg("sizes", Role::Sizes)), keyword(arg("strides", Role::Strides)),
             keyword(arg("offset", Role::Offset, 0)), dtype_option(), keyword(arg("conj", Role::Flag, Arg(false))),
             keyword(arg("neg", Role::Flag, Arg(false)))},
            input);

  table.begin_family(Family::Storage);
  Param resized = arg("storage", Role::Storage);
  resized.written = true;
  table.add("resize_storage", {resized, arg("nbytes", Role::Bytes)}, resize_storage, Returns::Nothing);
}

}  // namespace stridefuzz::ops
