// A child process that cannot outlive its parent, with a channel to it.
#pragma once

#include <sys/types.h>

#include <functional>
#include <map>
#include <vector>

#include "harness/os/channel.h"

namespace stridefuzz {

struct Ending {
  bool succeeded = false;
  std::string description;  // "SIGSEGV", "exit status 1"
};

class Child {
 public:
  // Forks. The child runs `body`, and exits with status 0 if that returns.
  // What it prints is kept for output_tail. Ctrl-C reaches only the parent. `namespaces` are flags of clone(2).
  explicit Child(const std::function<void(Channel&)>& body, int namespaces = 0);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() { kill(); }

  const Channel& channel() const { return channel_; }
  pid_t pid() const { return pid_; }

  Ending wait();
  void kill();

  // The end of what it wrote to stdout and stderr.
  std::string output_tail() const;
  void discard_old_output() const;

 private:
  Channel channel_;
  Descriptor output_;
  pid_t pid_ = -1;
};

// Replaces this process. The channel's descriptor stays open in the new one.
[[noreturn]] void execute(const std::vector<std::string>& command,
                          const std::map<std::string, std::string>& environment, const Channel& kept);

}  // namespace stridefuzz
