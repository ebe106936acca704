#include "harness/os/guard_pages.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <utility>

namespace stridefuzz {
namespace {

constexpr size_t kMarginBytes = 256;
constexpr unsigned char kMarginPattern = 0xa5;
constexpr size_t kMostBlockBytes = size_t{1} << 27;
// Each block costs two of the process's 65,530 mappings.
constexpr size_t kMostBlocks = 16000;

}  // namespace

std::array<GuardPages::Bytes, 2> GuardPages::Block::margins() const {
  const auto before = static_cast<size_t>(data.data() - pages.data());
  const size_t after = pages.size() - before - data.size();
  return {pages.first(before).last(std::min(before, kMarginBytes)),
          pages.last(after).first(std::min(after, kMarginBytes))};
}

bool GuardPages::Block::is_damaged() const {
  return std::ranges::any_of(margins(), [](Bytes margin) {
    return std::cmp_not_equal(std::ranges::count(margin, kMarginPattern), margin.size());
  });
}

void GuardPages::Block::fill_margins() const {
  for (const Bytes margin : margins()) std::ranges::fill(margin, kMarginPattern);
}

void* GuardPages::take(size_t size, size_t alignment, unsigned char fill) {
  const std::scoped_lock lock(mutex_);
  const Bytes pages = size <= kMostBlockBytes ? pages_for(size) : Bytes{};
  if (pages.empty()) return nullptr;
  // The size decides which end is guarded, so a case shows the same each time. Most stray accesses lie behind.
  const size_t start = std::popcount(size) % 3 == 0 ? 0 : (pages.size() - size) / alignment * alignment;
  const Block block{pages, pages.subspan(start, size)};
  block.fill_margins();
  std::ranges::fill(block.data, fill);
  return live_.emplace(block.data.data(), block).first->first;
}

bool GuardPages::give_back(void* data) {
  const std::scoped_lock lock(mutex_);
  const auto node = live_.extract(data);
  if (node.empty()) return false;
  has_freed_damage_ = has_freed_damage_ || node.mapped().is_damaged();
  spare_[node.mapped().pages.size()].push_back(node.mapped().pages);
  return true;
}

bool GuardPages::take_damage() {
  const std::scoped_lock lock(mutex_);
  bool is_damaged = std::exchange(has_freed_damage_, false);
  for (const auto& [data, block] : live_) {
    if (!block.is_damaged()) continue;
    is_damaged = true;
    block.fill_margins();
  }
  return is_damaged;
}

GuardPages::Bytes GuardPages::pages_for(size_t size) {
  const auto page = static_cast<size_t>(getpagesize());
  const size_t bytes = std::max(std::bit_ceil(size), page);
  if (std::vector<Bytes>& spare = spare_[bytes]; !spare.empty()) {
    const Bytes pages = spare.back();
    spare.pop_back();
    return pages;
  }
  if (++made_ > kMostBlocks) return {};
  void* region = mmap(nullptr, bytes + (2 * page), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (region == MAP_FAILED) return {};
  const Bytes pages(static_cast<unsigned char*>(region) + page, bytes);
  return mprotect(pages.data(), bytes, PROT_READ | PROT_WRITE) == 0 ? pages : Bytes{};
}

GuardPages& guard_pages() {
  static auto* const made = new GuardPages;
  return *made;
}

}  // namespace stridefuzz
