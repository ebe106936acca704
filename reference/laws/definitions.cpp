#include "reference/laws/definitions.h"

#include <algorithm>

namespace stridefuzz {
namespace {

int64_t row_major(const Ints& sizes, const Ints& index) {
  int64_t number = 0;
  for (size_t d = 0; d < sizes.size(); ++d) number = (number * sizes[d]) + index[d];
  return number;
}

int64_t from_front(int64_t value, int64_t count) { return value < 0 ? value + std::max<int64_t>(count, 1) : value; }

bool is_any_of(const Op& op, std::initializer_list<std::string_view> names) {
  return std::find(names.begin(), names.end(), op.base_name()) != names.end();
}

// From a result's number and an index into it, to an index into the input.
using Locate = std::function<Ints(size_t, Ints)>;

class Definitions {
 public:
  Definitions(const Call& call, const Ints& sizes, const std::vector<Ints>& results)
      : call_(call), sizes_(sizes), results_(results) {}

  Locate find() const {
    const Op& op = *call_.op;
    if (op.name == "slice.Tensor") return slice();
    if (op.name == "narrow") return narrow();
    if (is_any_of(op, {"select", "unbind"})) return select();
    if (op.name == "permute") return permute();
    if (is_any_of(op, {"transpose", "swapdims", "swapaxes"})) return transpose();
    if (is_any_of(op, {"expand", "expand_as", "broadcast_to"})) return expand();
    if (op.name == "unfold") return unfold();
    if (is_any_of(op, {"diagonal", "linalg_diagonal"})) return diagonal();
    if (is_any_of(op, {"split", "split_with_sizes", "chunk"}) || op.name == "tensor_split.sections") return split();
    return nullptr;
  }

 private:
  int64_t number(size_t position) const { return std::get<int64_t>(call_.args[position]); }
  int64_t dim(size_t position) const { return from_front(number(position), length_of(sizes_)); }

  Locate slice() const {
    return [d = dim(1), members = slice_members(call_, sizes_[dim(1)])](size_t, Ints index) {
      index[d] = members[index[d]];
      return index;
    };
  }

  Locate narrow() const {
    return [d = dim(1), start = from_front(number(2), sizes_[dim(1)])](size_t, Ints index) {
      index[d] += start;
      return index;
    };
  }

  Locate select() const {
    const bool unbinds = call_.args.size() == 2;
    return [d = dim(1), first = unbinds ? 0 : from_front(number(2), sizes_[dim(1)])](size_t result, Ints index) {
      index.insert_at(d, first + static_cast<int64_t>(result));
      return index;
    };
  }

  Locate permute() const {
    return [dims = std::get<Ints>(call_.args[1])](size_t, const Ints& index) {
      Ints source = index;
      for (size_t d = 0; d < dims.size(); ++d) source[from_front(dims[d], length_of(dims))] = index[d];
      return source;
    };
  }

  Locate transpose() const {
    return [a = dim(1), b = dim(2)](size_t, Ints index) {
      if (a != b) std::swap(index[a], index[b]);
      return index;
    };
  }

  Locate expand() const {
    return [sizes = sizes_](size_t, Ints index) {
      while (index.size() > sizes.size()) index.erase_at(0);
      for (size_t d = 0; d < sizes.size(); ++d) index[d] = sizes[d] == 1 ? 0 : index[d];
      return index;
    };
  }

  Locate unfold() const {
    return [d = dim(1), step = number(3)](size_t, Ints index) {
      const int64_t inside = index.back();
      index.pop_back();
      if (!index.empty()) index[d] = (index[d] * step) + inside;
      return index;
    };
  }

  // Element i lies at row i and column i + offset, counted from the first such place.
  Locate diagonal() const {
    return [offset = number(1), row_dim = dim(2), column_dim = dim(3)](size_t, Ints index) {
      const int64_t row = index.back() - std::min<int64_t>(offset, 0);
      index.pop_back();
      index.insert_at(std::min(row_dim, column_dim), 0);
      index.insert_at(std::max(row_dim, column_dim), 0);
      index[row_dim] = row;
      index[column_dim] = row + offset;
      return index;
    };
  }

  // Side by side, the pieces are the whole.
  Locate split() const {
    return [d = dim(2), results = results_](size_t result, Ints index) {
      for (size_t before = 0; before < result; ++before) index[d] += results[before][d];
      return index;
    };
  }

  const Call& call_;
  const Ints& sizes_;
  const std::vector<Ints>& results_;
};

}  // namespace

Ints slice_members(const Call& call, int64_t size) {
  const auto bound = [&](size_t position, int64_t absent) {
    const auto* given = std::get_if<int64_t>(&call.args[position]);
    if (given == nullptr) return absent;
    return *given < 0 ? *given + size : *given;
  };
  const int64_t start = std::max<int64_t>(bound(2, 0), 0);
  Ints members;
  for (int64_t i = 0; i < size; ++i) {
    if (i >= start && i < bound(3, size) && (i - start) % std::get<int64_t>(call.args[4]) == 0) members.push_back(i);
  }
  return members;
}

std::optional<Definition> definition_of(const Call& call, const Ints& sizes, const std::vector<Ints>& results) {
  const bool keeps_order =
      call.op->name == "view" ||
      is_any_of(*call.op, {"view_as", "reshape", "reshape_as", "ravel", "flatten", "unflatten", "squeeze", "unsqueeze",
                           "alias", "detach", "contiguous", "_unsafe_view", "_reshape_alias"});
  if (keeps_order) return [results](size_t result, const Ints& index) { return row_major(results[result], index); };
  const Locate locate = Definitions(call, sizes, results).find();
  if (!locate) return std::nullopt;
  return [sizes, locate](size_t result, const Ints& index) { return row_major(sizes, locate(result, index)); };
}

}  // namespace stridefuzz
