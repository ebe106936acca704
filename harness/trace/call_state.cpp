#include "harness/trace/call_state.h"

#include <cstring>

#include "reference/model/cursor.h"
#include "reference/model/dense_strides.h"

namespace stridefuzz {
namespace {

// One ulp of a float8 is no change that must not matter. Like integers, such numbers are exact data.
bool is_rounded(DType dtype) { return category(dtype) >= Category::Floating && !is_float8(dtype); }

}  // namespace

bool CallState::is_inside(const View& view) const {
  return is_inside_storage({view, view.dtype, false, false, 0, {0, storages[view.storage].nbytes}});
}

std::vector<uint8_t> CallState::packed(const View& view) const {
  const std::vector<uint8_t>& data = storages[view.storage].data;
  if (view.is_empty() || data.empty()) return {};
  const int64_t size = itemsize(view.dtype);
  std::vector<uint8_t> elements(view.numel() * size);
  Cursor cursor(view);
  for (size_t at = 0; at < elements.size(); at += size, cursor.next())
    std::memcpy(&elements[at], &data[cursor.cell() * size], size);
  return elements;
}

Values CallState::values(const View& view) const {
  Values shown = values_in(packed(view), view.dtype);
  for (Element& element : shown.elements) {
    if (view.conj) element = std::conj(element);
    if (view.neg) element = -element;
  }
  return shown;
}

void CallState::unpack(const View& view, std::span<const uint8_t> elements) {
  const int64_t size = itemsize(view.dtype);
  Cursor cursor(view);
  for (size_t at = 0; at < elements.size(); at += size, cursor.next())
    std::memcpy(&storages[view.storage].data[cursor.cell() * size], &elements[at], size);
}

void CallState::add_operand(View view, std::span<const uint8_t> elements) {
  const int64_t nbytes = cells_needed(view) * itemsize(view.dtype);
  view.storage = storages.size();
  storages.push_back({nbytes, std::vector<uint8_t>(nbytes)});
  unpack(view, elements);
  operands.push_back(std::move(view));
}

std::optional<CallState> operands_of(const Call& call, const Interpreter& reference) {
  CallState state;
  SmallVector<const Storage*, 8> held;
  bool is_complete = true;
  for (size_t p = 0; p < call.args.size(); ++p) {
    for_each_ref(call.args[p], [&](Ref ref) {
      const Tensor* tensor = reference.find(ref);
      is_complete = is_complete && tensor != nullptr && !has_overflowed(*tensor) && tensor->fits_storage();
      if (!is_complete) return;
      const auto storage = static_cast<size_t>(std::find(held.begin(), held.end(), tensor->storage) - held.begin());
      if (storage == held.size()) {
        held.push_back(tensor->storage);
        state.storages.push_back({tensor->storage->nbytes, tensor->storage->bytes, tensor->storage->resizable});
      }
      state.operands.push_back({*tensor, tensor->dtype, tensor->conj, tensor->neg, storage, &call.op->params[p]});
    });
  }
  return is_complete ? std::optional(std::move(state)) : std::nullopt;
}

bool has_undefined_operand(const Call& call, const Interpreter& reference) {
  bool found = false;
  for_each_operand(call, [&](Ref ref) {
    found =
        found || std::ranges::any_of(reference.find(ref)->storage->defined, [](uint8_t bits) { return bits != 0xff; });
  });
  return found;
}

CallState plain_twin(const CallState& before) {
  CallState twin;
  for (const CallState::View& operand : before.operands) {
    CallState::View plain = operand;
    static_cast<Layout&>(plain) = contiguous_layout(operand.sizes);
    plain.storage = twin.storages.size();
    std::vector<uint8_t> elements = before.packed(operand);
    twin.storages.push_back({std::ssize(elements), std::move(elements), before.storages[operand.storage].resizable});
    twin.operands.push_back(std::move(plain));
  }
  return twin;
}

CallState padded(CallState twin) {
  constexpr size_t kPaddingBytes = 1024;
  for (const CallState::View& operand : twin.operands) {
    if (operand.is_out()) continue;
    CallState::Bytes& storage = twin.storages[operand.storage];
    // As a float it is NaN, which shows in any arithmetic.
    storage.data.resize(storage.data.size() + kPaddingBytes, category(operand.dtype) >= Category::Floating ? 0xff : 0);
    storage.nbytes = std::ssize(storage.data);
  }
  return twin;
}

CallState with_other_outs(CallState twin) {
  for (const CallState::View& operand : twin.operands) {
    if (operand.is_out())
      std::ranges::fill(twin.storages[operand.storage].data, operand.dtype == DType::Bool ? 1 : 0x40);
  }
  return twin;
}

int64_t most_elements(const CallState& before) {
  int64_t most = 0;
  for (const CallState::View& operand : before.operands) most = std::max(most, operand.numel());
  return most;
}

bool reads_floats(const CallState& before) {
  return std::ranges::any_of(
      before.operands, [](const CallState::View& operand) { return !operand.is_out() && is_rounded(operand.dtype); });
}

CallState varied(const CallState& before, const Variation& variation) {
  if (!variation.changes_operands()) return before;
  const bool varies_all = !reads_floats(before);
  const int64_t terms = most_elements(before);
  CallState state;
  for (CallState::View operand : before.operands) {
    CallState::Bytes storage = before.storages[operand.storage];
    if (is_rounded(operand.dtype) || (varies_all && operand.dtype != DType::Bool)) {
      Values cells = values_in(storage.data, operand.dtype);
      if (!is_rounded(operand.dtype)) cells.dtype = DType::Float64;
      cells = varied(std::move(cells), variation, state.operands.size(), terms);
      operand.dtype = cells.dtype;
      storage.data = bytes_of(cells);
      storage.nbytes = std::ssize(storage.data);
    }
    operand.storage = state.storages.size();
    state.storages.push_back(std::move(storage));
    state.operands.push_back(std::move(operand));
  }
  return state;
}

CallState with_plain_values(CallState before) {
  for (size_t i = 0; i < before.operands.size(); ++i) {
    const CallState::View& operand = before.operands[i];
    const bool is_reinterpreted = std::ranges::any_of(before.operands, [&](const CallState::View& other) {
      return other.storage == operand.storage && part_dtype(other.dtype) != part_dtype(operand.dtype);
    });
    if (is_rounded(operand.dtype) && !operand.is_out() && !is_reinterpreted)
      before.unpack(operand, bytes_of(plain_values(values_in(before.packed(operand), operand.dtype), i)));
  }
  return before;
}

}  // namespace stridefuzz
