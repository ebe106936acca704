#include "harness/compare/comparison.h"

#include <fmt/format.h>

#include <cstring>

#include "harness/cases/printer.h"
#include "reference/model/cursor.h"

namespace stridefuzz {
namespace {

constexpr int kUnpaired = -1;

bool is_sane(const Layout& layout) {
  const auto non_negative = [](int64_t value) { return value >= 0; };
  return std::all_of(layout.sizes.begin(), layout.sizes.end(), non_negative) &&
         std::all_of(layout.strides.begin(), layout.strides.end(), non_negative) && layout.storage_offset >= 0;
}

// The first byte in which a defined bit differs, or `count`.
size_t first_difference(const uint8_t* expected, const uint8_t* defined, const uint8_t* observed, size_t count) {
  if (count == 0 || std::memcmp(expected, observed, count) == 0) return count;
  size_t at = 0;
  while (at < count && ((expected[at] ^ observed[at]) & defined[at]) == 0) ++at;
  return at;
}

std::string cell_text(DType dtype, const uint8_t* bytes) {
  std::array<uint8_t, 16> all_defined{};
  all_defined.fill(0xff);
  const Number number = decode(dtype, bytes, all_defined.data());
  return number.defined ? to_text(as_scalar(number, dtype)) : "other bits";
}

// Whether two layouts of equal sizes, each inside its own storage, show the same defined values.
bool show_same_values(const Tensor& expected, const Layout& layout, std::span<const uint8_t> bytes) {
  const int64_t size = itemsize(expected.dtype);
  const Storage& storage = *expected.storage;
  Cursor ours(expected);
  Cursor theirs(layout);
  for (int64_t left = std::min(expected.numel(), Budget{}.elements); left > 0; --left, ours.next(), theirs.next()) {
    const int64_t at = ours.cell() * size;
    if (std::cmp_less(first_difference(&storage.bytes[at], &storage.defined[at], &bytes[theirs.cell() * size], size),
                      size))
      return false;
  }
  return true;
}

// Pairs `theirs` with position `ours`, unless either is paired otherwise.
template <typename T>
bool pair_up(std::vector<T>& pairs, size_t ours, T theirs, T unpaired) {
  if (ours >= pairs.size()) pairs.resize(ours + 1, unpaired);
  if (pairs[ours] == unpaired && std::find(pairs.begin(), pairs.end(), theirs) == pairs.end()) pairs[ours] = theirs;
  return pairs[ours] == theirs;
}

}  // namespace

void Comparison::rewind() {
  storage_pairs_.resize(std::min(storage_pairs_.size(), reference_.memory().storage_count()));
  identity_pairs_.resize(std::min(identity_pairs_.size(), reference_.tensor_count()));
}

void Comparison::report(Kind kind, std::string detail) {
  if (!worst_ || kind < worst_->first) worst_ = {kind, std::move(detail)};
}

bool Comparison::pair_storage(const Tensor& expected) {
  return pair_up(storage_pairs_, expected.storage->index, observed_.storage, kUnpaired);
}

bool Comparison::pair_identity(const Tensor& expected) {
  return pair_up<const void*>(identity_pairs_, expected.identity, observed_.identity, nullptr);
}

void Comparison::pair(Ref ref) {
  session_.observe(ref, observed_);
  pair_storage(*reference_.find(ref));
  pair_identity(*reference_.find(ref));
}

bool Comparison::observed_fits() {
  if (observed_.is_empty() || !observed_.dtype) return true;
  Layout followed = observed_;  // the stride of a size-1 dim is never followed, so it may be anything
  for (int64_t d = 0; d < followed.dim(); ++d) followed.strides[d] = followed.sizes[d] == 1 ? 0 : followed.strides[d];
  return is_sane(followed) &&
         fits(followed, itemsize(*observed_.dtype), std::ssize(session_.storage_bytes(observed_.storage)));
}

void Comparison::check_bounds(std::string_view what) {
  if (observed_fits()) return;
  report(Kind::OutOfBounds, fmt::format("{} has {}, which reaches past its storage of {} bytes", what,
                                        to_text(observed_), session_.storage_bytes(observed_.storage).size()));
}

void Comparison::check_guards(int storage) {
  if (session_.has_stray_write(storage)) report(Kind::OutOfBounds, "memory beside a storage was written to");
}

void Comparison::bounds(Ref ref, std::string_view what) {
  session_.observe(ref, observed_);
  check_bounds(what);
  check_guards(observed_.storage);
}

void Comparison::layout_differs(const Tensor& expected, std::string_view what) {
  Kind kind = address_same_cells(expected, observed_) ? Kind::Cosmetic : Kind::Strides;
  if (expected.storage_offset != observed_.storage_offset) kind = Kind::Strides;
  if (expected.sizes != observed_.sizes) {
    kind = Kind::Shape;
  } else if (kind == Kind::Strides && expected.fits_storage() && observed_fits() && observed_.dtype == expected.dtype &&
             !show_same_values(expected, observed_, session_.storage_bytes(observed_.storage))) {
    kind = Kind::Values;
  }
  report(kind, fmt::format("{} has {}; expected {}", what, to_text(observed_), to_text(expected.layout())));
}

bool Comparison::tensor(Ref ref, std::string_view what, bool loose) {
  const Tensor& expected = *reference_.find(ref);
  session_.observe(ref, observed_);
  const bool exact = expected.layout() == observed_;
  if (!exact && !(loose && address_same_cells(expected, observed_))) layout_differs(expected, what);
  if (observed_.dtype != expected.dtype) {
    report(Kind::Shape, fmt::format("{} has dtype {}; expected {}", what,
                                    observed_.dtype ? name_of(*observed_.dtype) : "unknown", name_of(expected.dtype)));
  }
  if (observed_.conj != expected.conj || observed_.neg != expected.neg) {
    report(Kind::Values, fmt::format("{} has conj={} neg={}; expected conj={} neg={}", what, observed_.conj,
                                     observed_.neg, expected.conj, expected.neg));
  }
  const auto nbytes = std::ssize(session_.storage_bytes(observed_.storage));
  if ((worst_ || !exact || nbytes != expected.storage->nbytes) && expected.fits_storage()) check_bounds(what);
  if (!pair_storage(expected)) {
    report(Kind::Aliasing, fmt::format("{} is not in the storage that it should be in", what));
  } else if (!pair_identity(expected)) {
    report(Kind::Aliasing,
           fmt::format("{} should be either its operand itself or a new tensor, and is the other", what));
  } else if ((exact || !worst_) && std::none_of(touched_.begin(), touched_.end(),
                                                [&](const Tensor* t) { return t->storage == expected.storage; })) {
    touched_.push_back(&expected);
  }
  return exact;
}

void Comparison::contents(const Storage& expected, DType dtype) {
  const int theirs = storage_pairs_[expected.index];
  check_guards(theirs);
  const std::span<const uint8_t> bytes = session_.storage_bytes(theirs);
  if (bytes.size() != expected.bytes.size()) {
    report(Kind::Strides, fmt::format("a storage has {} bytes; expected {}", bytes.size(), expected.nbytes));
  }
  const size_t common = std::min(bytes.size(), expected.bytes.size());
  const size_t at = first_difference(expected.bytes.data(), expected.defined.data(), bytes.data(), common);
  if (at == common) return;
  if (at - (at % itemsize(dtype)) + itemsize(dtype) > common) dtype = DType::UInt8;
  const size_t start = at - (at % itemsize(dtype));
  report(Kind::Values, fmt::format("cell {} of a storage holds {}; expected {}", start / itemsize(dtype),
                                   cell_text(dtype, &bytes[start]), cell_text(dtype, &expected.bytes[start])));
}

void Comparison::touched_storages() {
  for (const Tensor* tensor : touched_) contents(*tensor->storage, tensor->dtype);
}

bool Comparison::adopt_resize(Ref ref, std::string_view what) {
  Tensor& expected = *reference_.find(ref);
  session_.observe(ref, observed_);
  const auto nbytes = std::ssize(session_.storage_bytes(observed_.storage));
  const bool safe = is_sane(observed_) && observed_.numel() != kOverflow && observed_fits();
  if (!safe && (expected.fits_storage() || expected.layout() != observed_)) {
    report(Kind::OutOfBounds, fmt::format("the call is refused, but leaves {} with {} over a storage of {} bytes", what,
                                          to_text(observed_), nbytes));
    return false;
  }
  const auto paired = std::find(storage_pairs_.begin(), storage_pairs_.end(), observed_.storage);
  if (paired == storage_pairs_.end()) return true;
  Storage& storage = reference_.memory().storage(paired - storage_pairs_.begin());
  if (nbytes > storage.nbytes && storage.resizable) reference_.memory().resize(storage, nbytes);
  expected.storage = &storage;
  expected.set_layout(observed_);
  return true;
}

}  // namespace stridefuzz
