#include "harness/trace/snapshot.h"

#include <algorithm>
#include <cstring>
#include <set>

#include "reference/model/cursor.h"

namespace stridefuzz {

void StorageState::own(std::vector<uint8_t> new_bytes) {
  const auto held = std::make_shared<const std::vector<uint8_t>>(std::move(new_bytes));
  bytes = *held;
  owner = held;
  if (!bytes.empty()) nbytes = std::ssize(bytes);
}

bool Snapshot::has_stray_write() const {
  return std::ranges::any_of(tensors, [](const TensorState& tensor) { return tensor.storage.has_stray_write; });
}

void Snapshot::replace(const StorageState& storage) {
  for (TensorState& tensor : tensors) {
    if (tensor.storage.name == storage.name) tensor.storage = storage;
  }
}

void describe(const Tensor& tensor, TensorState& state) {
  static_cast<Layout&>(state) = tensor;
  state.dtype = tensor.dtype;
  state.conj = tensor.conj;
  state.neg = tensor.neg;
  state.identity = tensor.identity;
  state.storage = {
      tensor.storage->index,    tensor.storage->nbytes, tensor.storage->bytes, tensor.storage->defined, false,
      tensor.storage->resizable};
}

bool is_inside_storage(const TensorState& tensor) {
  if (tensor.is_empty() || tensor.has_unknown_dtype) return true;
  Layout followed = tensor;
  for (int64_t d = 0; d < followed.dim(); ++d) {
    if (followed.sizes[d] == 1) followed.strides[d] = 0;  // it is never followed, so it may be anything
    if (followed.sizes[d] < 0 || followed.strides[d] < 0) return false;
  }
  return followed.storage_offset >= 0 && fits(followed, itemsize(tensor.dtype), tensor.storage.nbytes);
}

std::vector<uint8_t> packed(const TensorState& tensor) {
  if (tensor.is_empty() || tensor.storage.bytes.empty() || !is_inside_storage(tensor)) return {};
  const int64_t size = itemsize(tensor.dtype);
  std::vector<uint8_t> elements(tensor.numel() * size);
  Cursor cursor(tensor);
  for (size_t at = 0; at < elements.size(); at += size, cursor.next())
    std::memcpy(&elements[at], &tensor.storage.bytes[cursor.cell() * size], size);
  return elements;
}

Values values_of(const TensorState& tensor) {
  Values shown = values_in(packed(tensor), tensor.dtype);
  for (Element& element : shown.elements) {
    if (tensor.conj) element = std::conj(element);
    if (tensor.neg) element = -element;
  }
  return shown;
}

StorageState with_elements(const TensorState& tensor, std::span<const uint8_t> elements) {
  std::vector<uint8_t> bytes(tensor.storage.bytes.begin(), tensor.storage.bytes.end());
  bytes.resize(tensor.storage.nbytes);
  const int64_t size = itemsize(tensor.dtype);
  Cursor cursor(tensor);
  for (size_t at = 0; at < elements.size(); at += size, cursor.next())
    std::memcpy(&bytes[cursor.cell() * size], &elements[at], size);
  StorageState storage = tensor.storage;
  storage.own(std::move(bytes));
  return storage;
}

std::string_view lasting_label(std::string label) {
  static std::set<std::string> labels;
  return *labels.insert(std::move(label)).first;
}

void Naming::apply(TensorState& tensor) {
  const auto rename = [&](Names& names, int64_t& own) {
    const auto known = std::find_if(names.rbegin(), names.rend(), [&](const auto& name) { return name.first == own; });
    own = known != names.rend() ? known->second : names.emplace_back(own, tensor.site).second;
  };
  rename(storages_, tensor.storage.name);
  rename(identities_, tensor.identity);
}

void Naming::rewind(size_t step) {
  for (Names* names : {&storages_, &identities_})
    std::erase_if(*names, [&](const auto& name) { return name.second >= site_of(static_cast<int64_t>(step), 0); });
}

std::optional<int64_t> Naming::storage_named(Site name) const {
  const auto found = std::ranges::find(storages_, name, &Names::value_type::second);
  return found != storages_.end() ? std::optional(found->first) : std::nullopt;
}

}  // namespace stridefuzz
