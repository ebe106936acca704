#include "harness/trace/operands.h"

#include "reference/model/dense_strides.h"

namespace stridefuzz {
namespace {

// One ulp of a float8 is no change that must not matter. Like integers, such numbers are exact data.
bool is_rounded(DType dtype) { return category(dtype) >= Category::Floating && !is_float8(dtype); }

// Whether another tensor reads its bytes as other numbers.
bool is_reinterpreted(const TensorState& tensor, const Snapshot& operands) {
  return std::ranges::any_of(operands.tensors, [&](const TensorState& other) {
    return other.storage.name == tensor.storage.name && !other.is_empty() &&
           part_dtype(other.dtype) != part_dtype(tensor.dtype);
  });
}

}  // namespace

const Arg* argument_named(const Call& call, std::string_view name) {
  const auto param = std::ranges::find(call.op->params, name, &Param::name);
  return param == call.op->params.end() ? nullptr : &call.args[param - call.op->params.begin()];
}

bool asks_for(const Call& call, std::string_view flag) {
  const Arg* arg = argument_named(call, flag);
  return arg != nullptr && *arg == Arg(true);
}

std::optional<Snapshot> operands_of(const Call& call, const Interpreter& reference) {
  Snapshot operands;
  bool is_complete = true;
  for (size_t p = 0; p < call.args.size(); ++p) {
    for_each_ref(call.args[p], [&](Ref ref) {
      const Tensor* tensor = reference.find(ref);
      is_complete = is_complete && tensor != nullptr && !has_overflowed(*tensor) && tensor->fits_storage();
      if (!is_complete) return;
      TensorState& operand = operands.tensors.emplace_back();
      describe(*tensor, operand);
      operand.param = &call.op->params[p];
      operand.storage.defined = {};
      operand.storage.own(tensor->storage->bytes);
    });
  }
  return is_complete ? std::optional(std::move(operands)) : std::nullopt;
}

bool has_undefined_operand(const Call& call, const Interpreter& reference) {
  bool found = false;
  for_each_operand(call, [&](Ref ref) {
    found =
        found || std::ranges::any_of(reference.find(ref)->storage->defined, [](uint8_t bits) { return bits != 0xff; });
  });
  return found;
}

void add_operand(Snapshot& operands, TensorState tensor, std::span<const uint8_t> elements) {
  // No other storage has a negative name.
  tensor.storage = {-1 - std::ssize(operands.tensors), cells_needed(tensor) * itemsize(tensor.dtype)};
  tensor.storage = with_elements(tensor, elements);
  operands.tensors.push_back(std::move(tensor));
}

Snapshot plain_twin(const Snapshot& operands) {
  Snapshot twin = operands;
  for (TensorState& operand : twin.tensors) {
    std::vector<uint8_t> elements = packed(operand);
    static_cast<Layout&>(operand) = contiguous_layout(operand.sizes);
    operand.storage = {.name = &operand - twin.tensors.data(), .resizable = operand.storage.resizable};
    operand.storage.own(std::move(elements));
  }
  return twin;
}

Snapshot padded(Snapshot twin, uint8_t in_floats) {
  constexpr size_t kPaddingBytes = 1024;
  for (TensorState& operand : twin.tensors) {
    if (operand.is_out()) continue;
    std::vector<uint8_t> bytes(operand.storage.bytes.begin(), operand.storage.bytes.end());
    bytes.resize(bytes.size() + kPaddingBytes, category(operand.dtype) >= Category::Floating ? in_floats : 0);
    operand.storage.own(std::move(bytes));
  }
  return twin;
}

Snapshot without_empty_dims(Snapshot twin, int64_t size) {
  for (TensorState& operand : twin.tensors) {
    if (!operand.is_empty()) continue;
    std::ranges::replace(operand.sizes, 0, size);
    static_cast<Layout&>(operand) = contiguous_layout(operand.sizes);
    operand.storage.own(std::vector<uint8_t>(exact_product(operand.sizes) * itemsize(operand.dtype)));
  }
  return twin;
}

Snapshot with_other_outs(Snapshot twin) {
  for (TensorState& operand : twin.tensors) {
    if (!operand.is_out()) continue;
    // Any one value might be what an element holds already. In a float, this is the top bit of the exponent.
    std::vector<uint8_t> bytes(operand.storage.bytes.begin(), operand.storage.bytes.end());
    for (uint8_t& byte : bytes) byte ^= operand.dtype == DType::Bool ? 1 : 0x40;
    operand.storage.own(std::move(bytes));
  }
  return twin;
}

int64_t most_elements(const Snapshot& operands) {
  int64_t most = 0;
  for (const TensorState& operand : operands.tensors) most = std::max(most, operand.numel());
  return most;
}

bool reads_floats(const Snapshot& operands) {
  return std::ranges::any_of(operands.tensors,
                             [](const TensorState& operand) { return !operand.is_out() && is_rounded(operand.dtype); });
}

Snapshot varied(Snapshot operands, const Variation& variation) {
  if (!variation.changes_operands()) return operands;
  const bool varies_all = !reads_floats(operands);
  const int64_t terms = most_elements(operands);
  const Snapshot given = operands;
  Ints varied_storages;
  for (size_t i = 0; i < given.tensors.size(); ++i) {
    const TensorState& operand = given.tensors[i];
    if ((!is_rounded(operand.dtype) && (!varies_all || operand.dtype == DType::Bool)) ||
        is_reinterpreted(operand, given))
      continue;
    if (!is_rounded(operand.dtype) || variation.in_float64)
      operands.tensors[i].dtype = is_complex(operand.dtype) ? DType::Complex128 : DType::Float64;
    if (varied_storages.contains(operand.storage.name)) continue;
    varied_storages.push_back(operand.storage.name);
    Values cells = values_in(operand.storage.bytes, part_dtype(operand.dtype));
    if (!is_rounded(operand.dtype)) cells.dtype = DType::Float64;
    StorageState storage = operand.storage;
    storage.own(bytes_of(varied(std::move(cells), variation, i, terms)));
    operands.replace(storage);
  }
  return operands;
}

Snapshot with_plain_values(Snapshot operands) {
  for (size_t i = 0; i < operands.tensors.size(); ++i) {
    const TensorState& operand = operands.tensors[i];
    if (!is_rounded(operand.dtype) || operand.is_out() || is_reinterpreted(operand, operands)) continue;
    operands.replace(with_elements(operand, bytes_of(plain_values(values_in(packed(operand), operand.dtype), i))));
  }
  return operands;
}

}  // namespace stridefuzz
