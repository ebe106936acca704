#include "harness/libtorch/guarded_memory.h"

#include <c10/core/CPUAllocator.h>
#include <c10/core/alignment.h>
#include <c10/util/ScopeExit.h>
#include <malloc.h>
#include <sys/mman.h>
#include <torch/version.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <mutex>
#include <unordered_map>

namespace stridefuzz::plugin {
namespace {

constexpr size_t kGuardBytes = 256;  // a multiple of the alignment that kernels may assume
constexpr unsigned char kGuardPattern = 0xa5;
constexpr size_t kMostFilledBytes = size_t{1} << 22;
constexpr size_t kChunkBytes = size_t{1} << 20;
constexpr size_t kMoatBytes = size_t{1} << 22;

std::atomic<bool> freed_damage{false};
std::atomic<bool> refused_allocation{false};
size_t most_block_bytes = 0;
unsigned char usual_pattern = 0xcd;
unsigned char fresh_pattern = usual_pattern;
Pages* pages = nullptr;
bool uses_pages = false;
size_t alignment_on_pages = c10::gAlignment;

// Blocks lie apart from the heap, between moats, and hold no bookkeeping. So a kernel that writes far outside its
// tensor either crashes at once or harms only other tensors of its program.
class Arena {
 public:
  unsigned char* take(size_t size) {
    const std::scoped_lock lock(mutex_);
    const int order = order_for(size);
    std::vector<unsigned char*>& spare = spare_[order];
    if (spare.empty() && !add_chunk(size_t{1} << order, spare)) return nullptr;
    unsigned char* data = spare.back();
    spare.pop_back();
    sizes_[data] = size;
    return data;
  }

  void give_back(unsigned char* data) {
    const std::scoped_lock lock(mutex_);
    const size_t size = sizes_.at(data);
    if (is_damaged(data, size)) freed_damage = true;
    const size_t block_bytes = size_t{1} << order_for(size);
    if (block_bytes > kMostFilledBytes) madvise(data - kGuardBytes, block_bytes, MADV_DONTNEED);
    spare_[order_for(size)].push_back(data);
  }

  bool is_damaged(const unsigned char* data) {
    const std::scoped_lock lock(mutex_);
    const auto own = sizes_.find(data);
    return own != sizes_.end() && is_damaged(data, own->second);
  }

 private:
  // The logarithm of the size of the block that holds these bytes and their guards.
  static int order_for(size_t size) { return 64 - __builtin_clzll(size + (2 * kGuardBytes) - 1); }

  static bool is_damaged(const unsigned char* data, size_t size) {
    static const auto kIntact = [] {
      std::array<unsigned char, kGuardBytes> guard{};
      guard.fill(kGuardPattern);
      return guard;
    }();
    return std::memcmp(data - kGuardBytes, kIntact.data(), kGuardBytes) != 0 ||
           std::memcmp(data + size, kIntact.data(), kGuardBytes) != 0;
  }

  static bool add_chunk(size_t block_bytes, std::vector<unsigned char*>& spare) {
    const size_t bytes = std::max(block_bytes, kChunkBytes);
    void* region = mmap(nullptr, bytes + (2 * kMoatBytes), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (region == MAP_FAILED) return false;
    unsigned char* first = static_cast<unsigned char*>(region) + kMoatBytes;
    if (mprotect(first, bytes, PROT_READ | PROT_WRITE) != 0) return false;
    for (size_t at = 0; at < bytes; at += block_bytes) spare.push_back(first + at + kGuardBytes);
    // Those in the middle go first, so that a small overrun is seen by a guard in every process, not by a moat in some.
    std::rotate(spare.begin(), spare.begin() + static_cast<std::ptrdiff_t>(spare.size() / 2), spare.end());
    return true;
  }

  std::mutex mutex_;
  std::array<std::vector<unsigned char*>, 64> spare_;  // by order
  std::unordered_map<const unsigned char*, size_t> sizes_;
};

// Never destroyed, since tensors may outlive any static object.
Arena& arena() {
  static auto* const made = new Arena;
  return *made;
}

void release(void* data) {
  if (data != nullptr && (pages == nullptr || !pages->give_back(data)))
    arena().give_back(static_cast<unsigned char*>(data));
}

class GuardedAllocator final : public c10::Allocator {
 public:
#if TORCH_VERSION_MAJOR > 2 || TORCH_VERSION_MINOR >= 3
  c10::DataPtr allocate(size_t size) override { return guarded_block(size); }
  void copy_data(void* dest, const void* src, size_t count) const override { default_copy_data(dest, src, count); }
#else
  c10::DataPtr allocate(size_t size) const override { return guarded_block(size); }
#endif
  c10::DeleterFnPtr raw_deleter() const override { return release; }

 private:
  static c10::DataPtr guarded_block(size_t size) {
    // Eager's own allocator gives a null pointer for no bytes, and kernels rely on it.
    if (size == 0) return {nullptr, c10::Device(c10::kCPU)};
    if (uses_pages && size <= most_block_bytes) {
      if (void* data = pages->take(size, alignment_on_pages, fresh_pattern))
        return {data, data, release, c10::Device(c10::kCPU)};
    }
    unsigned char* data = size <= most_block_bytes ? arena().take(size) : nullptr;
    if (data == nullptr) refused_allocation = true;
    TORCH_CHECK(data != nullptr, "cannot allocate ", size, " bytes");
    std::memset(data - kGuardBytes, kGuardPattern, kGuardBytes);
    std::memset(data, fresh_pattern, std::min(size, kMostFilledBytes));
    std::memset(data + size, kGuardPattern, kGuardBytes);
    return {data, data, release, c10::Device(c10::kCPU)};
  }
};

}  // namespace

void fill_fresh_blocks(unsigned char fill) { fresh_pattern = fill != 0 ? fill : usual_pattern; }

void take_memory_from(Pages* given) {
  uses_pages = given != nullptr;
  if (uses_pages) pages = given;
}

c10::DataPtr memory_for_operand(size_t size) {
  alignment_on_pages = 1;
  const auto restore = c10::make_scope_exit([] { alignment_on_pages = c10::gAlignment; });
  return c10::GetCPUAllocator()->allocate(size);
}

bool take_refused_allocation() { return refused_allocation.exchange(false); }

void install_guarded_allocator(size_t most_bytes, unsigned char fill) {
  if (fill != 0) {
    fresh_pattern = usual_pattern = fill;
    mallopt(M_PERTURB, fill);
  }
  most_block_bytes = most_bytes;
  static GuardedAllocator allocator;
  c10::SetCPUAllocator(&allocator, /*priority=*/100);
}

bool guards_are_damaged(const c10::DataPtr& data) {
  return data.get_deleter() == release && arena().is_damaged(static_cast<const unsigned char*>(data.get()));
}

bool take_freed_damage() {
  return (uses_pages && pages->take_damage()) ||
         (freed_damage.load(std::memory_order_relaxed) && freed_damage.exchange(false));
}

}  // namespace stridefuzz::plugin
