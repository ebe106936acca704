#include "harness/os/confinement.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <linux/securebits.h>
#include <net/if.h>
#include <netinet/in.h>
#include <poll.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <set>

#include "harness/os/files.h"
#include "harness/os/scratch.h"

namespace stridefuzz {

namespace fs = std::filesystem;

namespace {

constexpr int kNamespaces = CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS;

// The headers that a wheel is built with are older than these. Their numbers are the same on every processor.
constexpr int kIoUringSetup = 425;
constexpr int kClone3 = 435;
constexpr int kCloseRange = 436;
constexpr int kMountSetattr = 442;

#if defined(__x86_64__)
constexpr uint32_t kOwnArchitecture = AUDIT_ARCH_X86_64;
#elif defined(__aarch64__)
constexpr uint32_t kOwnArchitecture = AUDIT_ARCH_AARCH64;
#else
constexpr uint32_t kOwnArchitecture = 0;
#endif

void must(int64_t result, const std::string& what) {
  if (result < 0) throw_errno("cannot " + what);
}

void map_own_ids(uid_t user, gid_t group) {
  for (const auto& [name, text] : {std::pair<std::string, std::string>{"setgroups", "deny"},
                                   {"uid_map", fmt::format("{0} {0} 1", user)},
                                   {"gid_map", fmt::format("{0} {0} 1", group)}}) {
    const Descriptor file(open(("/proc/self/" + name).c_str(), O_WRONLY | O_CLOEXEC));
    must(file.is_open() ? write(file.get(), text.data(), text.size()) : -1, "set up a user namespace");
  }
}

// The files to show, by their real paths, and the symbolic links that lead to them.
struct Tree {
  std::set<fs::path> files;
  std::map<fs::path, fs::path> links;

  void add(const fs::path& path) {
    std::error_code missing;
    if (!fs::exists(path, missing)) return;
    files.insert(fs::canonical(path));
    add_links_in(fs::absolute(path));
  }

  void add_links_in(const fs::path& path) {
    fs::path folder = "/";
    for (const fs::path& part : path.relative_path()) {
      const fs::path next = folder / part;
      if (fs::is_symlink(next) && links.emplace(next, fs::read_symlink(next)).second)
        add_links_in(folder / links[next]);
      folder = fs::canonical(next);
    }
  }

  bool has_folder_around(const fs::path& path) const {
    for (fs::path folder = path.parent_path(); folder.has_relative_path(); folder = folder.parent_path()) {
      if (files.contains(folder)) return true;
    }
    return false;
  }
};

void mount_new(const char* type, const fs::path& at, unsigned long flags, const char* options) {
  fs::create_directories(at);
  must(mount(type, at.c_str(), type, flags | MS_NOSUID | MS_NODEV, options), fmt::format("mount a {}", type));
}

void make_read_only(const fs::path& at, bool with_all_below) {
  constexpr uint64_t kReadOnlyAndNoSuid = 3;
  constexpr unsigned kRecursive = 0x8000;
  std::array<uint64_t, 4> attributes{kReadOnlyAndNoSuid};
  must(syscall(kMountSetattr, AT_FDCWD, at.c_str(), with_all_below ? kRecursive : 0, &attributes, sizeof attributes),
       "make a mount read-only, which needs Linux 5.12");
}

// From here on, the root is an empty file system with just the confinement's files mounted into it.
void change_root(const Confinement& confinement) {
  Tree tree;
  for (const fs::path& path : confinement.readable) tree.add(path);
  for (const char* device : {"/dev/null", "/dev/zero", "/dev/random", "/dev/urandom"}) tree.add(device);
  tree.add(confinement.scratch);
  tree.links.insert({{"/dev/fd", "/proc/self/fd"}, {"/dev/stdout", "fd/1"}, {"/dev/stderr", "fd/2"}});
  const fs::path scratch = fs::canonical(confinement.scratch);
  const fs::path root = scratch / ".root";
  const auto inside = [&](const fs::path& path) { return root / path.relative_path(); };
  must(mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr), "make the mounts private");
  mount_new("tmpfs", root, 0, "size=1m");
  for (const char* folder : {"/tmp", "/dev/shm"}) mount_new("tmpfs", inside(folder), 0, "size=1g");
  // The kernel lets root write some of /proc without any capability.
  mount_new("proc", inside("/proc"), MS_RDONLY | MS_NOEXEC, nullptr);
  for (const auto& [link, target] : tree.links) {
    if (tree.has_folder_around(link)) continue;
    fs::create_directories(inside(link).parent_path());
    fs::create_symlink(target, inside(link));
  }
  for (const fs::path& path : tree.files) {
    if (!tree.has_folder_around(path)) {
      fs::create_directories(fs::is_directory(path) ? inside(path) : inside(path).parent_path());
      if (!fs::is_directory(path)) append_to_file(inside(path), "");
    } else if (path != scratch) {
      continue;
    }
    must(mount(path.c_str(), inside(path).c_str(), nullptr, MS_BIND | (path == scratch ? 0 : MS_REC), nullptr),
         "mount " + path.string());
    if (path != scratch) make_read_only(inside(path), /*with_all_below=*/true);
  }
  make_read_only(root, /*with_all_below=*/false);
  fs::current_path(root);
  must(syscall(SYS_pivot_root, ".", "."), "change the root");
  must(umount2(".", MNT_DETACH), "let go of the old root");
  fs::current_path(confinement.scratch);
}

// It joins only the processes of this namespace, as the ranks of a distributed program need.
void bring_up_loopback() {
  const Descriptor any(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  ifreq loopback{.ifr_ifrn = {"lo"}, .ifr_ifru = {.ifru_flags = IFF_UP}};
  ioctl(any.get(), SIOCSIFFLAGS, &loopback);  // without it, only such a program cannot run
}

// Namespaces do not divide the kernel's keyrings, nor every family of sockets. io_uring could open a socket too. A user
// namespace would give back the rights to configure a network, and clone3 hides its flags from a filter.
void filter_system_calls() {
  constexpr uint32_t kOtherAbi = 0x40000000;
  const auto load = [](size_t offset) {
    return sock_filter{BPF_LD | BPF_W | BPF_ABS, 0, 0, static_cast<uint32_t>(offset)};
  };
  const auto end_with = [](uint32_t action) { return sock_filter{BPF_RET | BPF_K, 0, 0, action}; };
  std::vector<sock_filter> filter{
      load(offsetof(seccomp_data, arch)),           {BPF_JMP | BPF_JEQ | BPF_K, 1, 0, kOwnArchitecture},
      end_with(SECCOMP_RET_ERRNO | ENOSYS),         load(offsetof(seccomp_data, nr)),
      {BPF_JMP | BPF_JGE | BPF_K, 0, 1, kOtherAbi}, end_with(SECCOMP_RET_ERRNO | ENOSYS)};
  for (const uint32_t call : {SYS_keyctl, SYS_add_key, SYS_request_key, kIoUringSetup, kClone3})
    filter.insert(filter.end(), {{BPF_JMP | BPF_JEQ | BPF_K, 0, 1, call}, end_with(SECCOMP_RET_ERRNO | ENOSYS)});
  const auto argument = [&](size_t number) { return load(offsetof(seccomp_data, args) + (number * sizeof(uint64_t))); };
  const auto is = [](uint32_t value, uint8_t skipped_if_so, uint8_t skipped_if_not) {
    return sock_filter{BPF_JMP | BPF_JEQ | BPF_K, skipped_if_so, skipped_if_not, value};
  };
  const sock_filter allow = end_with(SECCOMP_RET_ALLOW);
  const sock_filter unreachable = end_with(SECCOMP_RET_ERRNO | ENETUNREACH);
  for (const uint32_t call : {SYS_clone, SYS_unshare}) {
    filter.insert(filter.end(), {is(call, 0, 4),
                                 argument(0),
                                 {BPF_JMP | BPF_JSET | BPF_K, 0, 1, CLONE_NEWUSER},
                                 end_with(SECCOMP_RET_ERRNO | EPERM),
                                 allow});
  }
  filter.insert(filter.end(), {is(SYS_socket, 1, 0), allow, argument(0), is(AF_UNIX, 0, 1), allow});
  // Netlink's usual protocol lists the interfaces.
  filter.insert(filter.end(), {is(AF_NETLINK, 5, 0), is(AF_INET, 2, 0), is(AF_INET6, 1, 0), unreachable});
  filter.insert(filter.end(), {argument(2), is(IPPROTO_TCP, 2, 0), argument(2), is(0, 0, 1), allow, unreachable});
  const sock_fprog program{static_cast<uint16_t>(filter.size()), filter.data()};
  if (kOwnArchitecture == 0) throw std::runtime_error("there is no filter of system calls for this processor");
  must(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), "filter system calls");
}

// The capabilities that the namespaces gave are lost at the next exec, by root too.
void give_up_rights() {
  must(setsid(), "leave the terminal");
  must(prctl(PR_SET_SECUREBITS, SECBIT_NOROOT | SECBIT_NOROOT_LOCKED), "give up the rights of root");
  must(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "give up privileges");
  filter_system_calls();
}

void keep_only(const Channel& channel) {
  const auto kept = static_cast<unsigned>(channel.fd());
  if (kept > STDERR_FILENO + 1) must(syscall(kCloseRange, STDERR_FILENO + 1, kept - 1, 0), "close descriptors");
  must(syscall(kCloseRange, kept + 1, ~0U, 0), "close descriptors");
  const Descriptor nothing(open("/dev/null", O_RDONLY));
  must(dup2(nothing.get(), STDIN_FILENO), "close standard input");
  // In its own namespace a process cannot see its parent, which may have died before it was tied to it.
  if (pollfd peer{channel.fd(), POLLRDHUP}; poll(&peer, 1, 0) > 0) _exit(1);
}

// When the first process of a namespace ends, the kernel kills all others in it.
[[noreturn]] void end_with_process(pid_t main) {
  int status = 0;
  for (pid_t ended = 0; ended != main && (ended >= 0 || errno == EINTR);) ended = wait(&status);
  _exit(WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
}

}  // namespace

std::unique_ptr<Child> confined_child(const Confinement& confinement, const std::function<void(Channel&)>& body) {
  const auto confine_and_run = [&, user = geteuid(), group = getegid()](Channel& channel) {
    keep_only(channel);
    map_own_ids(user, group);
    change_root(confinement);
    bring_up_loopback();
    // This process is a copy of stridefuzz, with the user's environment in its memory.
    must(prctl(PR_SET_DUMPABLE, 0), "hide the first process");
    const pid_t main = fork();
    must(main, "start a process");
    if (main > 0) end_with_process(main);
    give_up_rights();
    clearenv();
    for (const auto& [name, value] : confinement.environment) setenv(name.c_str(), value.c_str(), 1);
    body(channel);
  };
  return std::make_unique<Child>(confine_and_run, kNamespaces);
}

std::string why_this_machine_cannot_confine() try {
  const Scratch scratch;
  const std::unique_ptr<Child> child = confined_child({scratch.path()}, [](Channel&) {});
  const Ending ending = child->wait();
  if (ending.succeeded) return "";
  return child->output_tail().empty() ? ending.description : child->output_tail();
} catch (const std::system_error& error) {
  return error.what();
}

}  // namespace stridefuzz
