// Gives the tensors of a Python process guard pages. The worker loads it with ctypes. It needs none of PyTorch's
// headers, since it only takes the place of the two functions of libc from which libc10 gets its memory.
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

namespace {

constexpr size_t kMarginBytes = 256;
constexpr unsigned char kMarginPattern = 0xa5;
// Beyond these, memory comes from libc. Each block costs two of the process's 65,530 mappings.
constexpr size_t kMostBlockBytes = size_t{1} << 27;
constexpr size_t kMostBlocks = 16000;

using Bytes = std::span<unsigned char>;

// Whole pages between two that cannot be touched. Its data lies against one of them, and margins show a write into the
// rest.
struct Block {
  Bytes pages;
  Bytes data;

  std::array<Bytes, 2> margins() const {
    const auto before = static_cast<size_t>(data.data() - pages.data());
    const size_t after = pages.size() - before - data.size();
    return {pages.first(before).last(std::min(before, kMarginBytes)),
            pages.last(after).first(std::min(after, kMarginBytes))};
  }

  bool is_damaged() const {
    return std::ranges::any_of(margins(), [](Bytes margin) {
      return std::cmp_not_equal(std::ranges::count(margin, kMarginPattern), margin.size());
    });
  }
};

class Blocks {
 public:
  // Null if it has no room.
  void* take(size_t size, size_t alignment) {
    const std::scoped_lock lock(mutex_);
    bytes_taken += size;
    const Bytes pages = is_on && size <= kMostBlockBytes ? pages_for(size) : Bytes{};
    if (pages.empty()) return nullptr;
    if (is_unaligned) alignment = 1;
    // The size decides which end is guarded, so a case shows the same each time. Most stray accesses lie behind.
    const size_t start = std::popcount(size) % 3 == 0 ? 0 : (pages.size() - size) / alignment * alignment;
    const Block block{pages, pages.subspan(start, size)};
    for (const Bytes margin : block.margins()) std::ranges::fill(margin, kMarginPattern);
    std::ranges::fill(block.data, fill);
    return live_.emplace(block.data.data(), block).first->first;
  }

  // Says whether the memory was its own.
  bool give_back(void* data) {
    const std::scoped_lock lock(mutex_);
    const auto node = live_.extract(data);
    if (node.empty()) return false;
    has_freed_damage_ = has_freed_damage_ || node.mapped().is_damaged();
    spare_[node.mapped().pages.size()].push_back(node.mapped().pages);
    return true;
  }

  // Mends it too, so that it is told once.
  bool take_damage() {
    const std::scoped_lock lock(mutex_);
    bool is_damaged = std::exchange(has_freed_damage_, false);
    for (const auto& [data, block] : live_) {
      if (!block.is_damaged()) continue;
      is_damaged = true;
      for (const Bytes margin : block.margins()) std::ranges::fill(margin, kMarginPattern);
    }
    return is_damaged;
  }

  unsigned char fill = 0xcd;
  size_t bytes_taken = 0;
  bool is_on = false;
  bool is_unaligned = false;

 private:
  Bytes pages_for(size_t size) {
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

  std::mutex mutex_;
  std::map<void*, Block> live_;
  std::map<size_t, std::vector<Bytes>> spare_;  // by size
  size_t made_ = 0;
  bool has_freed_damage_ = false;
};

// Never destroyed, since tensors may outlive any static object.
Blocks& blocks() {
  static auto* const made = new Blocks;
  return *made;
}

int guarded_memalign(void** data, size_t alignment, size_t size) {
  *data = size > 0 ? blocks().take(size, alignment) : nullptr;
  return *data != nullptr ? 0 : posix_memalign(data, alignment, size);
}

void guarded_free(void* data) {
  if (!blocks().give_back(data)) std::free(data);
}

template <typename Type>
Type* at(ElfW(Addr) address) {
  return std::bit_cast<Type*>(address);
}

// Points the library's entries for that symbol at the function. Says whether it has any.
bool redirect(const dl_phdr_info& library, std::string_view symbol, void* function) {
  std::map<ElfW(Sxword), ElfW(Xword)> dynamic;
  for (const ElfW(Phdr) & header : std::span(library.dlpi_phdr, library.dlpi_phnum)) {
    if (header.p_type != PT_DYNAMIC) continue;
    for (const auto* entry = at<ElfW(Dyn)>(library.dlpi_addr + header.p_vaddr); entry->d_tag != DT_NULL; ++entry)
      dynamic[entry->d_tag] = entry->d_un.d_val;
  }
  const auto page = static_cast<ElfW(Addr)>(getpagesize());
  bool is_found = false;
  for (const auto& [table, bytes] : {std::pair(DT_JMPREL, DT_PLTRELSZ), std::pair(DT_RELA, DT_RELASZ)}) {
    for (const ElfW(Rela) & entry : std::span(at<ElfW(Rela)>(dynamic[table]), dynamic[bytes] / sizeof(ElfW(Rela)))) {
      const ElfW(Sym) & named = at<ElfW(Sym)>(dynamic[DT_SYMTAB])[ELF64_R_SYM(entry.r_info)];
      const ElfW(Addr) slot = library.dlpi_addr + entry.r_offset;
      if (at<char>(dynamic[DT_STRTAB] + named.st_name) != symbol ||
          mprotect(at<void>(slot / page * page), page, PROT_READ | PROT_WRITE) != 0)
        continue;
      *at<void*>(slot) = function;
      is_found = true;
    }
  }
  return is_found;
}

int redirect_libc10(dl_phdr_info* library, size_t /*size*/, void* /*context*/) {
  // In this order, since libc must never be given one of our blocks.
  return static_cast<int>(std::string_view(library->dlpi_name).ends_with("/libc10.so") &&
                          redirect(*library, "free", reinterpret_cast<void*>(guarded_free)) &&
                          redirect(*library, "posix_memalign", reinterpret_cast<void*>(guarded_memalign)));
}

}  // namespace

extern "C" {

// 0 if this PyTorch gets its memory elsewhere.
int install() { return dl_iterate_phdr(redirect_libc10, nullptr); }

void set_on(int is_on) { blocks().is_on = is_on != 0; }

void set_fill(int byte) { blocks().fill = static_cast<unsigned char>(byte); }

// An operand may start at any element, so its last byte can touch the guard page. Kernels may count on the alignment of
// what they allocate themselves.
void set_unaligned(int is_unaligned) { blocks().is_unaligned = is_unaligned != 0; }

// In all, so far.
size_t bytes_taken() { return blocks().bytes_taken; }

int take_damage() { return static_cast<int>(blocks().take_damage()); }
}
