#include "harness/generate/numbers.h"

#include "harness/generate/random.h"
#include "reference/model/dense_strides.h"
#include "reference/ops/primitives.h"

namespace stridefuzz {
namespace {

// Keeps sums of a few sizes from overflowing here; sizes beyond it come only from extreme arguments.
constexpr int64_t kTame = int64_t{1} << 60;
int64_t tame(int64_t value) { return std::clamp(value, -kTame, kTame); }

// One of the two nearest invalid numbers.
int64_t outside(Choices& choices, int64_t low, int64_t high) {
  if (choices.rarely(4)) return extreme_number(choices);
  return choices.flip() ? low - 1 : high + 1;
}

int64_t within(Choices& choices, int64_t low, int64_t high) {
  return choices.stray() ? outside(choices, low, high) : choices.between(low, high);
}

int64_t positive(Choices& choices, int64_t most) {
  if (choices.stray()) return choices.rarely(4) ? -huge_number(choices) : -choices.pick(2);
  return choices.rarely(16) ? huge_number(choices) : choices.between(1, most);
}

int64_t dim_of(Drawing& d, int64_t rank) {
  rank = std::max<int64_t>(rank, 1);
  const int64_t dim = within(d.choices, -rank, rank - 1);
  d.setting.dim = std::clamp<int64_t>(dim < 0 ? tame(dim) + rank : dim, 0, rank - 1);
  return dim;
}

int64_t spelt_either_way(Drawing& d, int64_t dim) {
  return d.choices.flip() ? dim - std::max<int64_t>(d.setting.subject.dim(), 1) : dim;
}

int64_t other_dim(Drawing& d) {
  const int64_t rank = d.setting.subject.dim();
  if (rank < 2) return d.setting.dim;
  if (d.choices.stray()) return d.choices.flip() ? d.setting.dim : outside(d.choices, -rank, rank - 1);
  return spelt_either_way(d, (d.setting.dim + 1 + d.choices.pick(rank - 1)) % rank);
}

int64_t later_dim(Drawing& d) {
  const int64_t last = std::max<int64_t>(d.setting.subject.dim(), 1) - 1;
  if (d.choices.stray()) return outside(d.choices, d.setting.dim, last);
  return spelt_either_way(d, d.choices.between(d.setting.dim, last));
}

int64_t bound(Drawing& d) {
  const int64_t length = tame(d.setting.length());
  return d.choices.rarely(16) ? extreme_number(d.choices) : d.choices.between(-length - 1, length + 1);
}

int64_t start(Drawing& d) {
  const int64_t length = tame(d.setting.length());
  const int64_t value = within(d.choices, -length, length);
  d.setting.start = std::clamp<int64_t>(value < 0 ? tame(value) + length : value, 0, length);
  return value;
}

// Many ops want a divisor, so those come up more often.
int64_t count(Drawing& d) {
  const int64_t length = tame(d.setting.length());
  if (length > 0 && d.choices.rarely(3)) return d.choices.flip() ? length : 2 - (length % 2);
  return positive(d.choices, std::min(length + 1, 2 * d.supply.reach()));
}

int64_t diagonal(Drawing& d) {
  int64_t longest = 0;
  for (const int64_t size : d.setting.subject.sizes) longest = std::max(longest, tame(size));
  if (d.choices.rarely(16)) return extreme_number(d.choices);
  return d.choices.rarely(3) ? d.choices.between(-1, 1) : d.choices.between(-longest, longest);
}

// Valid up to where the last element is the storage's last cell; an empty layout is valid beyond that too.
int64_t offset(Drawing& d) {
  const Setting& s = d.setting;
  const Layout layout = s.strides.size() == s.sizes.size() ? Layout{s.sizes, s.strides} : contiguous_layout(s.sizes);
  const int64_t spare = s.room.value_or(0) - tame(s.base) - std::max<int64_t>(tame(cells_needed(layout)), 0);
  if (layout.is_empty() && d.choices.rarely(16)) return huge_number(d.choices);
  return within(d.choices, 0, std::max<int64_t>(spare, 0) + (layout.is_empty() ? 1 : 0));
}

int64_t draw_int(Drawing& d, Role role) {
  const int64_t length = tame(d.setting.length());
  switch (role) {
    case Role::Dim: return dim_of(d, d.setting.subject.dim());
    case Role::NewDim: return dim_of(d, d.setting.subject.dim() + 1);
    case Role::OtherDim: return other_dim(d);
    case Role::LaterDim: return later_dim(d);
    case Role::Index: return within(d.choices, -length, length - 1);
    case Role::Bound: return bound(d);
    case Role::Start: return start(d);
    case Role::Length: return within(d.choices, 0, length - d.setting.start);
    case Role::Step: return d.choices.rarely(4) ? 1 : positive(d.choices, std::min(length + 1, d.supply.reach()));
    case Role::PieceSize: return positive(d.choices, length + 1);
    case Role::Count: return count(d);
    case Role::Diagonal: return diagonal(d);
    case Role::Offset: return offset(d);
    default: return d.choices.between(0, d.setting.room.value_or(0) + 1);  // Bytes
  }
}

void spoil_entry_or_length(Choices& choices, Ints& list, int64_t bad_entry) {
  const int64_t way = list.empty() ? 0 : choices.pick(3);
  if (way == 0) list.push_back(1);
  if (way == 1) list.pop_back();
  if (way == 2) list[choices.pick(length_of(list))] = choices.rarely(3) ? extreme_number(choices) : bad_entry;
}

Ints free_sizes(Drawing& d, int64_t min_rank) {
  Ints sizes = d.choices.rarely(8) ? d.setting.subject.sizes : d.supply.sizes(min_rank, false);
  if (!sizes.empty() && d.choices.stray()) {
    sizes[d.choices.pick(length_of(sizes))] = d.choices.rarely(2) ? extreme_number(d.choices) : -1;
    if (d.choices.rarely(4)) sizes.back() = huge_number(d.choices);
  }
  return sizes;
}

// Within a storage, each stride may take all the room that the earlier ones left.
Ints strides_for(Drawing& d, std::optional<int64_t> room) {
  const Ints& sizes = d.setting.sizes;
  int64_t spare = room && !sizes.contains(0) ? *room - 1 : kTame;
  Ints strides;
  for (const int64_t size : sizes) {
    const int64_t steps = std::max<int64_t>(tame(size) - 1, 0);
    const int64_t most = steps == 0 ? kTame : std::max<int64_t>(spare, 0) / steps;
    int64_t stride = d.choices.between(0, std::min(most, d.supply.reach()));
    if (most < kTame / 1024 && d.choices.rarely(4)) stride = d.choices.between(0, most);
    if (steps == 0 && d.choices.rarely(24)) stride = huge_number(d.choices);
    if (steps > 0) spare -= stride * steps;
    strides.push_back(stride);
  }
  if (d.choices.stray()) spoil_entry_or_length(d.choices, strides, -1);
  return strides;
}

Ints shape_with_inferred(Drawing& d, int64_t numel) {
  Ints shape = d.setting.sizes = draw_shape(d, numel);
  if (d.choices.stray()) {
    spoil_sizes(d.choices, shape);
  } else if (!shape.empty() && d.choices.flip()) {
    shape[d.choices.between(0, length_of(shape) - 1)] = -1;
  }
  return shape;
}

Ints expansion(Drawing& d) {
  Ints sizes = draw_wider(d, d.setting.subject.sizes);
  const int64_t rank = d.setting.subject.dim();
  if (d.choices.stray()) {
    spoil_sizes(d.choices, sizes);
  } else if (rank > 0 && d.choices.flip()) {
    sizes[length_of(sizes) - 1 - d.choices.between(0, rank - 1)] = -1;
  }
  return sizes;
}

// All are spelt from the front, or all from the end, or rarely each in its own way.
Ints some_dims(Drawing& d, int64_t how_many, int64_t rank) {
  Ints dims = d.choices.distinct(how_many, rank);
  if (!dims.empty() && d.choices.flip()) {
    for (int64_t& dim : dims) dim -= d.choices.rarely(3) ? 0 : rank;
  }
  if (d.choices.stray()) {
    const int64_t repeated = dims.empty() ? 0 : dims[0];
    spoil_entry_or_length(d.choices, dims, d.choices.one_of({rank, -rank - 1, repeated}));
  }
  return dims;
}

Ints pieces(Drawing& d) {
  int64_t left = tame(d.setting.length());
  Ints lengths;
  for (int64_t more = d.choices.between(left == 0 ? 0 : 1, 3); more > 0; --more) {
    lengths.push_back(more == 1 ? left : d.choices.between(0, left));
    left -= lengths.back();
  }
  if (d.choices.stray()) spoil_entry_or_length(d.choices, lengths, -1);
  return lengths;
}

template <typename Draw>
Ints list_of(int64_t length, Draw draw) {
  Ints list;
  for (; length > 0; --length) list.push_back(draw());
  return list;
}

Ints shifts(Drawing& d) {
  const int64_t reach = std::min<int64_t>(d.supply.reach(), 4);
  const int64_t length = std::max<int64_t>(length_of(d.setting.dims), 1);
  return list_of(d.choices.stray() ? outside(d.choices, length, length) % 8 : length, [&] {
    return d.choices.rarely(16) ? extreme_number(d.choices) : d.choices.between(-reach, reach + 1);
  });
}

Ints repeats(Drawing& d) {
  Ints counts = list_of(d.setting.subject.dim() + d.choices.pick(2),
                        [&] { return d.choices.rarely(2) ? 1 : d.choices.between(0, 2); });
  if (d.choices.stray()) spoil_entry_or_length(d.choices, counts, -1);
  return counts;
}

Ints padding(Drawing& d) {
  const Layout& subject = d.setting.subject;
  const int64_t dims = d.choices.rarely(4) ? subject.dim() : d.choices.between(0, std::min<int64_t>(subject.dim(), 2));
  Ints amounts;
  for (int64_t i = 0; i < dims; ++i) {
    const int64_t size = tame(subject.sizes[subject.dim() - 1 - i]);
    amounts.push_back(d.choices.between(-std::min<int64_t>(size, 1), 1));
    amounts.push_back(d.choices.between(-std::min<int64_t>(size + std::min<int64_t>(amounts.back(), 0), 2), 1));
  }
  if (d.choices.stray()) {
    if (d.choices.flip()) amounts.append(Ints{0, 1});
    spoil_entry_or_length(d.choices, amounts, -tame(subject.dim() > 0 ? subject.sizes.back() : 0) - 1);
  }
  return amounts;
}

Ints draw_list(Drawing& d, Role role) {
  Setting& s = d.setting;
  const int64_t addressable = std::max<int64_t>(s.subject.dim(), 1);
  switch (role) {
    case Role::Sizes: return s.sizes = free_sizes(d, 0);
    case Role::Strides: return s.strides = strides_for(d, s.room);
    case Role::FreeStrides: return strides_for(d, std::nullopt);
    case Role::Shape: return shape_with_inferred(d, s.subject.numel());
    case Role::ViewSizes: return s.sizes = draw_shape(d, s.subject.numel());
    case Role::DimShape: return shape_with_inferred(d, s.length());
    case Role::ViewStrides: return ops::view_strides(s.subject, s.sizes).value_or(Ints{});
    case Role::Expansion: return expansion(d);
    case Role::Permutation: return some_dims(d, s.subject.dim(), s.subject.dim());
    case Role::Dims:
      return s.dims = some_dims(
                 d, d.choices.between(0, d.choices.rarely(4) ? addressable : std::min<int64_t>(addressable, 3)),
                 addressable);
    case Role::MatchingDims: return some_dims(d, length_of(s.dims), addressable);
    case Role::Pieces: return pieces(d);
    case Role::Cuts: return list_of(d.choices.rarely(6) ? 3 : d.choices.between(0, 2), [&] { return bound(d); });
    case Role::Shifts: return shifts(d);
    case Role::Repeats: return repeats(d);
    default: return padding(d);
  }
}

}  // namespace

Arg draw_numbers(Drawing& drawing, Role role, bool optional) {
  if (optional && (drawing.choices.rarely(2) ? false : drawing.choices.flip())) return None{};
  if (type_of(role) == ArgType::Int) return draw_int(drawing, role);
  return draw_list(drawing, role);
}

Ints draw_shape(Drawing& drawing, int64_t numel) {
  Choices& choices = drawing.choices;
  int64_t rank = choices.between(numel == 1 ? 0 : 1, 3);
  if (choices.rarely(4)) rank += 1 + choices.pick(2);
  if (numel == 0) {
    Ints shape = list_of(rank - 1, [&] { return choices.rarely(32) ? huge_number(choices) : choices.between(0, 2); });
    shape.insert_at(choices.between(0, rank - 1), 0);
    return shape;
  }
  Ints shape;
  for (; rank > 1; --rank) {
    Ints divisors{numel};
    for (int64_t divisor = 1; divisor < std::min<int64_t>(numel, 17); ++divisor) {
      if (numel % divisor == 0) divisors.push_back(divisor);
    }
    shape.push_back(divisors[choices.pick(length_of(divisors))]);
    numel /= shape.back();
  }
  if (rank == 1) shape.push_back(numel);
  return shape;
}

Ints draw_wider(Drawing& drawing, Ints sizes) {
  Choices& choices = drawing.choices;
  const auto any_size = [&]() -> int64_t {
    if (choices.rarely(48)) return huge_number(choices);
    return choices.rarely(2) ? choices.between(1, 3) : choices.pick(3);
  };
  for (int64_t& size : sizes) {
    if (size == 1) size = any_size();
  }
  for (int64_t lead = choices.rarely(8) ? 2 : choices.pick(2); lead > 0; --lead) sizes.insert_at(0, any_size());
  return sizes;
}

void spoil_sizes(Choices& choices, Ints& sizes) {
  const int64_t way = sizes.empty() ? 0 : choices.pick(4);
  if (way == 0) {
    sizes.insert_at(0, choices.one_of<int64_t>({2, -1}));
  } else if (way == 1) {
    sizes.pop_back();
  } else {
    int64_t& size = sizes[choices.between(0, length_of(sizes) - 1)];
    size = way == 2 ? tame(size) + 1 : -2;
    if (choices.rarely(4)) size = extreme_number(choices);
  }
}

}  // namespace stridefuzz
