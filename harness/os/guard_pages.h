// Memory that lies against pages that cannot be touched, for the tensors of a user's op.
#pragma once

#include <array>
#include <map>
#include <mutex>
#include <span>
#include <vector>

namespace stridefuzz {

class GuardPages {
 public:
  // Null if it has no room.
  void* take(size_t size, size_t alignment, unsigned char fill);
  // Says whether the memory was its own.
  bool give_back(void* data);
  // Whether memory beside a block has been written to. It mends that, so that it is told once.
  bool take_damage();

 private:
  using Bytes = std::span<unsigned char>;

  // Whole pages between two that cannot be touched. Its data lies against one of them, and margins show a write into
  // the rest.
  struct Block {
    Bytes pages;
    Bytes data;

    std::array<Bytes, 2> margins() const;
    bool is_damaged() const;
    void fill_margins() const;
  };

  Bytes pages_for(size_t size);

  std::mutex mutex_;
  std::map<void*, Block> live_;
  std::map<size_t, std::vector<Bytes>> spare_;  // by size
  size_t made_ = 0;
  bool has_freed_damage_ = false;
};

// Never destroyed, since tensors may outlive any static object.
GuardPages& guard_pages();

}  // namespace stridefuzz
