// One object in memory that child processes share, across fork and exec.
#pragma once

#include <sys/mman.h>

#include <type_traits>

#include "harness/os/descriptor.h"

namespace stridefuzz {

// The object starts as all zero bytes.
template <typename T>
class Shared {
  static_assert(std::is_trivially_destructible_v<T>);

 public:
  Shared() : fd_(memfd_create("stridefuzz", 0)) {
    if (!fd_.is_open() || ftruncate(fd_.get(), sizeof(T)) != 0) throw_errno("cannot make shared memory");
    map();
  }
  // Attaches to one whose descriptor was inherited.
  explicit Shared(int fd) : fd_(fd) { map(); }
  Shared(const Shared&) = delete;
  Shared& operator=(const Shared&) = delete;
  ~Shared() { munmap(object_, sizeof(T)); }

  T& operator*() const { return *object_; }
  T* operator->() const { return object_; }
  int fd() const { return fd_.get(); }

 private:
  void map() {
    void* address = mmap(nullptr, sizeof(T), PROT_READ | PROT_WRITE, MAP_SHARED, fd_.get(), 0);
    if (address == MAP_FAILED) throw_errno("cannot map shared memory");
    object_ = static_cast<T*>(address);
  }

  Descriptor fd_;
  T* object_ = nullptr;
};

}  // namespace stridefuzz
