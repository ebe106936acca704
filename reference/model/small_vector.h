// A vector that keeps its first few elements inline. Written here so that the reference needs no library.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <initializer_list>
#include <span>
#include <type_traits>

namespace stridefuzz {

template <typename T, size_t Inline>
class SmallVector {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  using value_type = T;
  using iterator = T*;
  using const_iterator = const T*;

  SmallVector() {}  // NOLINT(modernize-use-equals-default): `= default` would zero the inline buffer
  SmallVector(std::initializer_list<T> items) { append({items.begin(), items.size()}); }
  explicit SmallVector(std::span<const T> items) { append(items); }
  SmallVector(const SmallVector& other) { copy_from(other); }
  SmallVector(SmallVector&& other) noexcept { take_from(other); }
  ~SmallVector() { release(); }

  SmallVector& operator=(const SmallVector& other) {
    if (this != &other) copy_from(other);
    return *this;
  }
  SmallVector& operator=(SmallVector&& other) noexcept {
    if (this != &other) take_from(other);
    return *this;
  }

  static SmallVector filled(size_t count, T value) {
    SmallVector result;
    result.resize(count, value);
    return result;
  }

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T* data() { return data_; }
  const T* data() const { return data_; }
  T* begin() { return data_; }
  T* end() { return data_ + size_; }
  const T* begin() const { return data_; }
  const T* end() const { return data_ + size_; }
  T& operator[](size_t i) { return data_[i]; }
  const T& operator[](size_t i) const { return data_[i]; }
  T& back() { return data_[size_ - 1]; }
  const T& back() const { return data_[size_ - 1]; }

  bool contains(const T& value) const {
    for (const T& item : *this) {
      if (item == value) return true;
    }
    return false;
  }

  void clear() { size_ = 0; }
  void pop_back() { --size_; }
  void push_back(T value) {
    reserve(size_ + 1);
    data_[size_++] = value;
  }
  void append(std::span<const T> items) {
    reserve(size_ + items.size());
    for (const T& item : items) data_[size_++] = item;
  }
  void resize(size_t count, T value = {}) {
    reserve(count);
    while (size_ < count) data_[size_++] = value;
    size_ = count;
  }
  void insert_at(size_t position, T value) {
    push_back(value);
    std::rotate(begin() + position, end() - 1, end());
  }
  void erase_at(size_t position) {
    std::copy(begin() + position + 1, end(), begin() + position);
    --size_;
  }

  friend bool operator==(const SmallVector& a, const SmallVector& b) {
    if (a.size_ != b.size_) return false;
    for (size_t i = 0; i < a.size_; ++i) {
      if (!(a[i] == b[i])) return false;
    }
    return true;
  }

 private:
  bool on_heap() const { return data_ != inline_; }
  void release() {
    if (on_heap()) delete[] data_;
  }
  void reserve(size_t count) {
    if (count > capacity_) [[unlikely]] {
      grow(count);
    }
  }
  [[gnu::noinline]] void grow(size_t count) {
    capacity_ = std::max(count, 2 * capacity_);
    T* larger = new T[capacity_];
    std::copy(begin(), end(), larger);
    release();
    data_ = larger;
  }
  void copy_from(const SmallVector& other) {
    // A copy of fixed length compiles to a few moves; one of variable length calls memcpy.
    if (other.size_ <= Inline) [[likely]] {
      std::memcpy(static_cast<void*>(data_), static_cast<const void*>(other.data_), sizeof(inline_));
      size_ = other.size_;
    } else {
      size_ = 0;
      append(other);
    }
  }
  void take_from(SmallVector& other) {
    if (!other.on_heap()) return copy_from(other);
    release();
    data_ = other.data_;
    size_ = other.size_;
    capacity_ = other.capacity_;
    other.data_ = other.inline_;
    other.size_ = 0;
    other.capacity_ = Inline;
  }

  T* data_ = inline_;
  size_t size_ = 0;
  size_t capacity_ = Inline;
  T inline_[Inline];
};

}  // namespace stridefuzz
