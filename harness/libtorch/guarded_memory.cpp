#include "harness/libtorch/guarded_memory.h"

#include <c10/core/CPUAllocator.h>
#include <malloc.h>

#include <array>
#include <atomic>
#include <cstdlib>
#include <cstring>

namespace stridefuzz {
namespace {

constexpr size_t kAlignment = 64;  // what kernels may assume
constexpr size_t kGuardBytes = 64;
constexpr size_t kSlackBytes = 448;  // behind the guard, so that most overruns spare the heap
constexpr unsigned char kGuardPattern = 0xa5;
constexpr size_t kMostFilledBytes = size_t{1} << 20;

// At the start of the block that malloc gave; then padding, a guard, the data and a guard.
struct Header {
  unsigned char* data;
  size_t size;
};

std::atomic<bool> freed_damage{false};
std::atomic<bool> refused_allocation{false};
size_t most_block_bytes = 0;
unsigned char fresh_pattern = 0xcd;

bool is_damaged(const Header& header) {
  static constexpr auto kIntact = [] {
    std::array<unsigned char, kGuardBytes> guard{};
    guard.fill(kGuardPattern);
    return guard;
  }();
  return std::memcmp(header.data - kGuardBytes, kIntact.data(), kGuardBytes) != 0 ||
         std::memcmp(header.data + header.size, kIntact.data(), kGuardBytes) != 0;
}

void release(void* block) {
  if (is_damaged(*static_cast<Header*>(block))) freed_damage = true;
  std::free(block);
}

class GuardedAllocator final : public c10::Allocator {
 public:
  c10::DataPtr allocate(size_t size) override {
    // Eager's own allocator gives a null pointer for no bytes, and kernels rely on it.
    if (size == 0) return {nullptr, c10::Device(c10::kCPU)};
    void* block = size <= most_block_bytes
                      ? std::malloc(sizeof(Header) + kAlignment + size + (2 * kGuardBytes) + kSlackBytes)
                      : nullptr;
    if (block == nullptr) refused_allocation = true;
    TORCH_CHECK(block != nullptr, "cannot allocate ", size, " bytes");
    auto* data = static_cast<unsigned char*>(block) + sizeof(Header) + kGuardBytes;
    data += -reinterpret_cast<uintptr_t>(data) % kAlignment;
    *static_cast<Header*>(block) = {data, size};
    std::memset(data - kGuardBytes, kGuardPattern, kGuardBytes);
    std::memset(data, fresh_pattern, std::min(size, kMostFilledBytes));
    std::memset(data + size, kGuardPattern, kGuardBytes);
    return {data, block, release, c10::Device(c10::kCPU)};
  }

  void copy_data(void* dest, const void* src, size_t count) const override { default_copy_data(dest, src, count); }
};

}  // namespace

bool take_refused_allocation() { return refused_allocation.exchange(false); }

void install_guarded_allocator(size_t most_bytes, unsigned char fill) {
  if (fill != 0) {
    fresh_pattern = fill;
    mallopt(M_PERTURB, fill);
  }
  most_block_bytes = most_bytes;
  static GuardedAllocator allocator;
  c10::SetCPUAllocator(&allocator, /*priority=*/100);
}

bool guards_are_damaged(const c10::DataPtr& data) {
  return data.get_deleter() == release && is_damaged(*static_cast<const Header*>(data.get_context()));
}

bool take_freed_damage() { return freed_damage.load(std::memory_order_relaxed) && freed_damage.exchange(false); }

}  // namespace stridefuzz
