#include "harness/compare/comparison.h"

#include <fmt/format.h>

#include <cstring>

#include "harness/cases/printer.h"
#include "reference/model/access.h"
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

// Dims that several elements step along are in the same order by stride.
bool have_same_order(const Layout& a, const Layout& b) {
  const auto steps = [&](int64_t d) { return a.sizes[d] > 1 && a.strides[d] > 0 && b.strides[d] > 0; };
  for (int64_t i = 0; i < a.dim(); ++i) {
    for (int64_t k = 0; k < a.dim(); ++k) {
      if (steps(i) && steps(k) && a.strides[i] < a.strides[k] && b.strides[i] > b.strides[k]) return false;
    }
  }
  return true;
}

Number shown_value(const Observed& tensor, DType dtype, const uint8_t* bytes) {
  std::array<uint8_t, 16> all_defined{};
  all_defined.fill(0xff);
  Number value = decode(dtype, bytes, all_defined.data());
  if (tensor.conj) value = conjugated(value);
  return tensor.neg ? negated(value) : value;
}

std::string number_text(Number number, DType dtype) {
  return number.defined ? to_text(as_scalar(number, dtype)) : "other bits";
}

std::string cell_text(DType dtype, const uint8_t* bytes) { return number_text(shown_value({}, dtype, bytes), dtype); }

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
  if (contract_.compares(kind) && (!worst_ || contract_.is_worse(kind, worst_->first)))
    worst_ = {kind, std::move(detail)};
}

bool Comparison::pair_storage(const Tensor& expected) {
  return pair_up(storage_pairs_, expected.storage->index, observed_.storage, kUnpaired);
}

bool Comparison::pair_identity(const Tensor& expected) {
  return pair_up<uintptr_t>(identity_pairs_, expected.identity, observed_.identity, 0);
}

void Comparison::pair(Ref ref) {
  target_.observe(ref, observed_);
  pair_storage(*reference_.find(ref));
  pair_identity(*reference_.find(ref));
}

bool Comparison::observed_fits() {
  if (observed_.is_empty() || !observed_.dtype) return true;
  Layout followed = observed_;  // the stride of a size-1 dim is never followed, so it may be anything
  for (int64_t d = 0; d < followed.dim(); ++d) followed.strides[d] = followed.sizes[d] == 1 ? 0 : followed.strides[d];
  return is_sane(followed) && fits(followed, itemsize(*observed_.dtype), target_.storage_size(observed_.storage));
}

void Comparison::check_bounds(std::string_view what) {
  if (!contract_.has_memory() || observed_fits()) return;
  report(Kind::OutOfBounds, fmt::format("{} has {}, which reaches past its storage of {} bytes", what,
                                        to_text(observed_), target_.storage_size(observed_.storage)));
}

void Comparison::check_guards(int storage) {
  if (target_.has_stray_write(storage)) report(Kind::OutOfBounds, "memory beside a storage was written to");
}

void Comparison::bounds(Ref ref, std::string_view what) {
  target_.observe(ref, observed_);
  check_bounds(what);
  check_guards(observed_.storage);
}

void Comparison::check_values(const Tensor& expected, std::string_view what) {
  const std::span<const uint8_t> bytes = target_.storage_bytes(observed_.storage);
  if (!contract_.has_memory() || expected.sizes != observed_.sizes || observed_.dtype != expected.dtype ||
      !expected.fits_storage() || !observed_fits())
    return;
  if (!expected.is_empty() && bytes.empty())
    return report(Kind::OutOfBounds, fmt::format("{} has a storage without memory", what));
  Cursor ours(expected);
  Cursor theirs(observed_);
  const int64_t count = std::min(expected.numel(), reference_.memory().budget().elements);
  for (int64_t i = 0; i < count; ++i, ours.next(), theirs.next()) {
    const Number wanted = load(expected, ours.cell());
    const Number found = shown_value(observed_, expected.dtype, &bytes[theirs.cell() * itemsize(expected.dtype)]);
    if (!wanted.defined || (found.defined && found.re == wanted.re && found.im == wanted.im)) continue;
    return report(Kind::Values, fmt::format("element {} of {} is {}; expected {}", i, what,
                                            number_text(found, expected.dtype), number_text(wanted, expected.dtype)));
  }
}

void Comparison::layout_differs(const Tensor& expected, std::string_view what) {
  Kind kind = address_same_cells(expected, observed_) ? Kind::Cosmetic : Kind::Strides;
  if (contract_.is_exact() && expected.storage_offset != observed_.storage_offset) kind = Kind::Strides;
  if (expected.sizes != observed_.sizes) kind = Kind::Shape;
  report(kind, fmt::format("{} has {}; expected {}", what, to_text(observed_), to_text(expected.layout())));
  if (kind == Kind::Strides) check_values(expected, what);
}

void Comparison::check_dtype(const Tensor& expected, std::string_view what) {
  if (observed_.dtype == expected.dtype) return;
  report(Kind::Shape, fmt::format("{} has dtype {}; expected {}", what,
                                  observed_.dtype ? name_of(*observed_.dtype) : "unknown", name_of(expected.dtype)));
}

// No write can show which storage an empty tensor is in.
void Comparison::aliasing_differs(const Tensor& expected, std::string_view what) {
  report(expected.is_empty() && !contract_.is_exact() && contract_.demands(Kind::Aliasing) ? Kind::Cosmetic
                                                                                           : Kind::Aliasing,
         fmt::format("{} is not in the storage that it should be in", what));
}

void Comparison::declared_storage(const Tensor& expected, Ref seen) {
  target_.observe(seen, observed_);
  pair_storage(expected);
  declared_.push_back(expected.storage);
  if (contract_.has_memory()) contents(*expected.storage, expected.dtype);
}

void Comparison::shown(const Tensor& expected, Ref seen, std::string_view what) {
  target_.observe(seen, observed_);
  check_bounds(what);
  check_dtype(expected, what);
  check_values(expected, what);
  const bool is_own_view =
      std::find(declared_.begin(), declared_.end(), expected.storage) == declared_.end() &&
      (expected.tracked_view || expected.storage_offset != 0 || !is_non_overlapping_and_dense(expected));
  const bool is_free = contract_.views_by_order && is_own_view && expected.sizes == observed_.sizes &&
                       have_same_order(expected, observed_);
  if (expected.layout() != observed_ && !is_free) layout_differs(expected, what);
  if (!pair_storage(expected)) aliasing_differs(expected, what);
}

bool Comparison::tensor(Ref ref, std::string_view what, bool loose) {
  const Tensor& expected = *reference_.find(ref);
  target_.observe(ref, observed_);
  bool exact = expected.layout() == observed_;
  if (!exact && !(loose && address_same_cells(expected, observed_))) layout_differs(expected, what);
  check_dtype(expected, what);
  if (observed_.conj != expected.conj || observed_.neg != expected.neg) {
    // Outside eager, what counts is the values that the bits give.
    report(contract_.is_exact() ? Kind::Values : Kind::Cosmetic,
           fmt::format("{} has conj={} neg={}; expected conj={} neg={}", what, observed_.conj, observed_.neg,
                       expected.conj, expected.neg));
    check_values(expected, what);
    exact = false;
  }
  const auto nbytes = target_.storage_size(observed_.storage);
  if ((worst_ || !exact || nbytes != expected.storage->nbytes) && expected.fits_storage()) check_bounds(what);
  if (!pair_storage(expected)) {
    aliasing_differs(expected, what);
    exact = false;
  } else if (!pair_identity(expected)) {
    exact = false;
    report(contract_.is_exact() ? Kind::Aliasing : Kind::Cosmetic,
           fmt::format("{} should be either its operand itself or a new tensor, and is the other", what));
  } else if ((exact || !worst_) && observed_.dtype == expected.dtype &&
             std::none_of(touched_.begin(), touched_.end(),
                          [&](const Tensor* t) { return t->storage == expected.storage; })) {
    touched_.push_back(&expected);
  }
  return exact && nbytes == expected.storage->nbytes;
}

void Comparison::contents(const Storage& expected, DType dtype) {
  const int theirs = storage_pairs_[expected.index];
  check_guards(theirs);
  const std::span<const uint8_t> bytes = target_.storage_bytes(theirs);
  if (const int64_t nbytes = target_.storage_size(theirs); nbytes != expected.nbytes) {
    report(Kind::Strides, fmt::format("a storage has {} bytes; expected {}", nbytes, expected.nbytes));
  }
  const size_t common = std::min(bytes.size(), expected.bytes.size());
  const size_t at = first_difference(expected.bytes.data(), expected.defined.data(), bytes.data(), common);
  if (at == common) return;
  if (at - (at % itemsize(dtype)) + itemsize(dtype) > common) dtype = DType::UInt8;
  const size_t start = at - (at % itemsize(dtype));
  const std::string found = cell_text(dtype, &bytes[start]);
  const std::string wanted = cell_text(dtype, &expected.bytes[start]);
  report(Kind::Values, fmt::format("cell {} of a storage holds {}; expected {}{}", start / itemsize(dtype), found,
                                   wanted, found == wanted ? " in other bits, such as the sign of a zero" : ""));
}

void Comparison::touched_storages() {
  for (const Tensor* tensor : touched_) contents(*tensor->storage, tensor->dtype);
}

bool Comparison::adopt_resize(Ref ref, std::string_view what) {
  Tensor& expected = *reference_.find(ref);
  target_.observe(ref, observed_);
  const auto nbytes = target_.storage_size(observed_.storage);
  const bool safe = is_sane(observed_) && observed_.numel() != kOverflow && observed_fits();
  if (!safe && (expected.fits_storage() || expected.layout() != observed_)) {
    if (!contract_.has_memory()) return false;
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
