// Gives the tensors of a Python process guard pages. The worker loads it with ctypes. It needs none of PyTorch's
// headers, since it only takes the place of the two functions of libc from which libc10 gets its memory.
#include "harness/os/guard_pages.h"

#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <bit>
#include <cstdlib>
#include <string_view>
#include <utility>

namespace {

using stridefuzz::guard_pages;

struct {
  std::atomic<size_t> bytes_taken = 0;
  unsigned char fill = 0xcd;
  bool is_on = false;
  bool is_unaligned = false;
} state;

int guarded_memalign(void** data, size_t alignment, size_t size) {
  state.bytes_taken += size;
  *data = size > 0 && state.is_on ? guard_pages().take(size, state.is_unaligned ? 1 : alignment, state.fill) : nullptr;
  return *data != nullptr ? 0 : posix_memalign(data, alignment, size);
}

void guarded_free(void* data) {
  if (!guard_pages().give_back(data)) std::free(data);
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

void set_on(int is_on) { state.is_on = is_on != 0; }

void set_fill(int byte) { state.fill = static_cast<unsigned char>(byte); }

// An operand may start at any element, so its last byte can touch the guard page. Kernels may count on the alignment of
// what they allocate themselves.
void set_unaligned(int is_unaligned) { state.is_unaligned = is_unaligned != 0; }

// In all, so far.
size_t bytes_taken() { return state.bytes_taken; }

int take_damage() { return static_cast<int>(guard_pages().take_damage()); }
}
