#include "harness/trace/snapshot.h"

#include <algorithm>

namespace stridefuzz {

void describe(const Tensor& tensor, TensorState& state) {
  static_cast<Layout&>(state) = tensor;
  state.dtype = tensor.dtype;
  state.conj = tensor.conj;
  state.neg = tensor.neg;
  state.identity = tensor.identity;
  state.storage = {tensor.storage->index, tensor.storage->nbytes, tensor.storage->bytes, tensor.storage->defined};
}

bool is_inside_storage(const TensorState& tensor) {
  if (tensor.is_empty() || !tensor.dtype) return true;
  Layout followed = tensor;
  for (int64_t d = 0; d < followed.dim(); ++d) {
    if (followed.sizes[d] == 1) followed.strides[d] = 0;  // it is never followed, so it may be anything
    if (followed.sizes[d] < 0 || followed.strides[d] < 0) return false;
  }
  return followed.storage_offset >= 0 && fits(followed, itemsize(*tensor.dtype), tensor.storage.nbytes);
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
