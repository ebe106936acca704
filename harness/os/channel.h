// Whole messages over a socket between two processes.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "harness/os/descriptor.h"

namespace stridefuzz {

class Channel {
 public:
  Channel() = default;
  explicit Channel(Descriptor socket) : socket_(std::move(socket)) {}

  static std::pair<Channel, Channel> pair();

  // A message to a peer that has gone is dropped; the next receive tells.
  void send(std::string_view message) const;

  // Blocks. Nothing if the peer has gone.
  std::optional<std::string> receive() const;

  int fd() const { return socket_.get(); }

 private:
  Descriptor socket_;
};

// Waits until a channel has a message or has lost its peer, and says whether one does.
bool wait_for_any(std::span<const Channel* const> channels, int milliseconds);
bool wait_for(const Channel& channel, int milliseconds);

}  // namespace stridefuzz
