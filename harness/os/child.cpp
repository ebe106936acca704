#include "harness/os/child.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace stridefuzz {
namespace {

constexpr off_t kTailBytes = 2000;
constexpr off_t kMostOutputBytes = 1 << 20;

void become_child_of(pid_t parent, int output) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(1);  // it died before the line above
  setpgid(0, 0);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) std::signal(signal, SIG_IGN);
  // libFuzzer has handlers that would take a child's crash for its own.
  for (const int signal : {SIGSEGV, SIGBUS, SIGABRT, SIGILL, SIGFPE}) std::signal(signal, SIG_DFL);
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  dup2(output, STDOUT_FILENO);
  dup2(output, STDERR_FILENO);
}

std::string signal_name(int signal) {
  static const std::map<int, std::string> names{{SIGSEGV, "SIGSEGV"}, {SIGABRT, "SIGABRT"}, {SIGBUS, "SIGBUS"},
                                                {SIGFPE, "SIGFPE"},   {SIGILL, "SIGILL"},   {SIGKILL, "SIGKILL"},
                                                {SIGTRAP, "SIGTRAP"}};
  return names.contains(signal) ? names.at(signal) : "signal " + std::to_string(signal);
}

}  // namespace

Child::Child(const std::function<void(Channel&)>& body, int namespaces) : output_(memfd_create("output", MFD_CLOEXEC)) {
  if (!output_.is_open() || fcntl(output_.get(), F_SETFL, O_APPEND) != 0) throw_errno("cannot keep a child's output");
  auto [ours, theirs] = Channel::pair();
  const pid_t parent = (namespaces & CLONE_NEWPID) != 0 ? 0 : getpid();  // as the child sees it
  std::fflush(nullptr);
  pid_ = namespaces == 0 ? fork() : static_cast<pid_t>(syscall(SYS_clone, namespaces | SIGCHLD, 0, 0, 0, 0));
  if (pid_ < 0) throw_errno(namespaces == 0 ? "cannot start a process" : "cannot make namespaces");
  if (pid_ > 0) {
    channel_ = std::move(ours);
    return;
  }
  become_child_of(parent, output_.get());
  try {
    body(theirs);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    _exit(1);
  } catch (...) {
    _exit(1);  // never unwind into the parent's frames
  }
  _exit(0);
}

Ending Child::wait() {
  int status = 0;
  while (waitpid(pid_, &status, 0) < 0 && errno == EINTR) {
  }
  pid_ = -1;
  if (WIFSIGNALED(status)) return {false, signal_name(WTERMSIG(status))};
  return {WEXITSTATUS(status) == 0, "exit status " + std::to_string(WEXITSTATUS(status))};
}

void Child::kill() {
  if (pid_ < 0) return;
  ::kill(-pid_, SIGKILL);
  ::kill(pid_, SIGKILL);  // it may not lead its group yet
  wait();
}

std::string Child::output_tail() const {
  const off_t size = lseek(output_.get(), 0, SEEK_END);
  std::string tail(std::clamp<off_t>(size, 0, kTailBytes), '\0');
  tail.resize(std::max<ssize_t>(pread(output_.get(), tail.data(), tail.size(), size - std::ssize(tail)), 0));
  return tail.substr(0, tail.find_last_not_of('\n') + 1);
}

void Child::discard_old_output() const {
  if (lseek(output_.get(), 0, SEEK_END) > kMostOutputBytes && ftruncate(output_.get(), 0) != 0) {
    throw_errno("cannot discard a child's output");
  }
}

void execute(const std::vector<std::string>& command, const std::map<std::string, std::string>& environment,
             const Channel& kept) {
  for (const auto& [name, value] : environment) setenv(name.c_str(), value.c_str(), 1);
  fcntl(kept.fd(), F_SETFD, 0);
  std::vector<char*> argv;
  argv.reserve(command.size() + 1);
  for (const std::string& word : command) argv.push_back(const_cast<char*>(word.c_str()));
  argv.push_back(nullptr);
  execvp(argv[0], argv.data());
  throw_errno("cannot run " + command[0]);
}

}  // namespace stridefuzz
