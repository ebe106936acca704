#include "harness/os/channel.h"

#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cstdint>
#include <vector>

namespace stridefuzz {
namespace {

bool receive_all(int fd, char* into, size_t size) {
  while (size > 0) {
    const ssize_t count = recv(fd, into, size, 0);
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return false;
    into += count;
    size -= count;
  }
  return true;
}

}  // namespace

std::pair<Channel, Channel> Channel::pair() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) throw_errno("cannot make a socket pair");
  return {Channel(Descriptor(ends[0])), Channel(Descriptor(ends[1]))};
}

void Channel::send(std::string_view message) const {
  const auto size = static_cast<uint32_t>(message.size());
  std::string framed(reinterpret_cast<const char*>(&size), sizeof size);
  framed += message;
  for (std::string_view rest = framed; !rest.empty();) {
    const ssize_t count = ::send(fd(), rest.data(), rest.size(), MSG_NOSIGNAL);
    if (count < 0 && errno != EINTR) return;
    if (count > 0) rest.remove_prefix(count);
  }
}

std::optional<std::string> Channel::receive() const {
  uint32_t size = 0;
  if (!receive_all(fd(), reinterpret_cast<char*>(&size), sizeof size)) return std::nullopt;
  std::string message(size, '\0');
  if (!receive_all(fd(), message.data(), size)) return std::nullopt;
  return message;
}

bool wait_for_any(std::span<const Channel* const> channels, int milliseconds) {
  std::vector<pollfd> polled;
  polled.reserve(channels.size());
  for (const Channel* channel : channels) polled.push_back({channel->fd(), POLLIN, 0});
  return poll(polled.data(), polled.size(), milliseconds) > 0;
}

bool wait_for(const Channel& channel, int milliseconds) { return wait_for_any(std::array{&channel}, milliseconds); }

}  // namespace stridefuzz
