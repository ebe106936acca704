#include "harness/os/breakpoints.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <algorithm>
#include <csignal>
#include <mutex>
#include <optional>
#include <stdexcept>

#include "harness/os/descriptor.h"
#include "harness/os/files.h"
#include "harness/os/machine_code.h"

namespace stridefuzz {
namespace {

constexpr uint8_t kBreakpoint = 0xcc;
constexpr uint32_t kOffsetMask = (uint32_t{1} << ReachedBlocks::kOffsetBits) - 1;

// A signal handler can be given nothing else.
struct Watching {
  ReachedBlocks* reached = nullptr;
  std::array<std::optional<MachineCode>, ReachedBlocks::kMostLibraries> libraries;
  // The signal comes only from the watched code, so never from a thread that holds this, or is inside malloc.
  std::mutex mutex;
  std::atomic<int64_t> new_blocks = 0;
  size_t planted = 0;    // of the listed blocks
  size_t taken_out = 0;  // of the reached ones
} watching;

bool is_reached(uint32_t place) { return (watching.reached->bits[place / 8] >> (place % 8) & 1) != 0; }

// Says whether it is new.
bool note_as_reached(ReachedBlocks& reached, uint32_t place) {
  const auto bit = static_cast<uint8_t>(1 << (place % 8));
  if ((reached.bits[place / 8].fetch_or(bit) & bit) != 0) return false;
  ++watching.new_blocks;
  if (const size_t position = reached.count++; position < reached.in_order.size()) reached.in_order[position] = place;
  return true;
}

// One byte is written at once, so other threads may run meanwhile.
void update(uint32_t place) {
  const std::optional<MachineCode>& code = watching.libraries[place >> ReachedBlocks::kOffsetBits];
  const uint32_t offset = place & kOffsetMask;
  if (!code || place == 0) return;
  const uint8_t wanted = is_reached(place) ? code->original()[offset] : kBreakpoint;
  if (code->live()[offset] != wanted) code->live()[offset] = wanted;
}

void catch_up() {
  const auto follow = [](std::span<const std::atomic<uint32_t>> places, size_t count, size_t& done) {
    for (; done < std::min(count, places.size()); ++done) update(places[done]);
  };
  follow(watching.reached->listed, watching.reached->listed_count, watching.planted);
  follow(watching.reached->in_order, watching.reached->count, watching.taken_out);
}

void list_blocks_after(const MachineCode& code, uint32_t place) {
  ReachedBlocks& reached = *watching.reached;
  for (const uint32_t block : code.blocks_after(place & kOffsetMask)) {
    if (const size_t position = reached.listed_count++; position < reached.listed.size())
      reached.listed[position] = (place & ~kOffsetMask) + block;
  }
}

greg_t& program_counter([[maybe_unused]] void* context) {
#ifdef __x86_64__
  return static_cast<ucontext_t*>(context)->uc_mcontext.gregs[REG_RIP];
#else
  std::abort();
#endif
}

void on_breakpoint(int signal, siginfo_t* info, void* context) {
  const int kept_errno = errno;
  greg_t& next = program_counter(context);
  for (size_t number = 0; number < watching.libraries.size() && info->si_code == SI_KERNEL; ++number) {
    const std::optional<MachineCode>& code = watching.libraries[number];
    const uintptr_t offset = code ? next - 1 - reinterpret_cast<uintptr_t>(code->live().data()) : 0;
    if (!code || offset >= code->live().size() || code->original()[offset] == kBreakpoint) continue;
    const auto place = static_cast<uint32_t>((number << ReachedBlocks::kOffsetBits) | offset);
    const std::scoped_lock lock(watching.mutex);
    if (note_as_reached(*watching.reached, place)) list_blocks_after(*code, place);
    catch_up();
    code->live()[offset] = code->original()[offset];
    --next;
    errno = kept_errno;
    return;
  }
  // It is the library's own, and ends the process as it would have.
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

void allow_writes(std::span<uint8_t> code, bool allows) {
  const size_t before = reinterpret_cast<uintptr_t>(code.data()) % sysconf(_SC_PAGESIZE);
  if (mprotect(code.data() - before, before + code.size(), PROT_READ | PROT_EXEC | (allows ? PROT_WRITE : 0)) != 0)
    throw_errno("this system lets no code be changed");
}

MachineCode writable_code_of(const std::string& library) {
#ifndef __x86_64__
  throw std::runtime_error("that needs x86-64");
#endif
  if (read_file("/proc/self/status").find("TracerPid:\t0\n") == std::string::npos)
    throw std::runtime_error("a debugger or tracer would take the breakpoints for its own");
  MachineCode code(library);
  if (code.live().size() > kOffsetMask) throw std::runtime_error(library + " has more than 512 MiB of code");
  allow_writes(code.live(), true);
  return code;
}

// The kernel kills a process if one of its threads meets a breakpoint while it blocks the signal.
int set_mask_sparing_breakpoints(int how, const sigset_t* given, sigset_t* before) {
  static const auto set_mask = reinterpret_cast<decltype(&pthread_sigmask)>(dlsym(RTLD_NEXT, "pthread_sigmask"));
  if (given == nullptr || how == SIG_UNBLOCK) return set_mask(how, given, before);
  sigset_t blocked = *given;
  sigdelset(&blocked, SIGTRAP);
  return set_mask(how, &blocked, before);
}

}  // namespace

// These two take the place of the C library's, for every library of the process.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" int pthread_sigmask(int how, const sigset_t* given, sigset_t* before) noexcept {
  return set_mask_sparing_breakpoints(how, given, before);
}

extern "C" int sigprocmask(int how, const sigset_t* given, sigset_t* before) noexcept {
  const int error = set_mask_sparing_breakpoints(how, given, before);
  if (error != 0) errno = error;
  return error == 0 ? 0 : -1;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

void check_that_blocks_can_be_watched(const std::string& library) {
  allow_writes(writable_code_of(library).live(), false);
}

void watch_blocks(ReachedBlocks& reached, size_t number, const std::string& library) {
  if (number >= watching.libraries.size()) throw std::runtime_error("too many libraries are watched");
  if (watching.libraries[number]) return;
  const MachineCode& code = watching.libraries[number].emplace(writable_code_of(library));
  watching.reached = &reached;
  struct sigaction action{};
  action.sa_sigaction = on_breakpoint;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGTRAP, &action, nullptr);
  for (size_t function = 0; function < code.function_count(); ++function) {
    if (code.entry(function) < code.live().size())
      update(static_cast<uint32_t>(number << ReachedBlocks::kOffsetBits) | code.entry(function));
  }
  watching.planted = 0;
  catch_up();
}

ReachedBlocks* watched_blocks() { return watching.reached; }

int64_t take_new_blocks() {
  return watching.new_blocks.load(std::memory_order_relaxed) == 0 ? 0 : watching.new_blocks.exchange(0);
}

int64_t note_lines(ReachedBlocks& reached, std::span<const uint32_t> lines) {
  return std::ranges::count_if(lines, [&](uint32_t line) { return note_as_reached(reached, line); });
}

void catch_up_on_blocks() {
  if (watching.reached == nullptr) return;
  const std::scoped_lock lock(watching.mutex);
  catch_up();
  watching.new_blocks = 0;
}

std::vector<uint64_t> addresses_in(const ReachedBlocks& reached, const std::string& library) {
  const uint64_t first = MachineCode(library).first_address();
  std::vector<uint64_t> addresses;
  for (const uint32_t place :
       std::span(reached.in_order).first(std::min<size_t>(reached.count, reached.in_order.size()))) {
    if (place <= kOffsetMask) addresses.push_back(first + place);
  }
  return addresses;
}

}  // namespace stridefuzz
