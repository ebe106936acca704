// A divergence as a message between processes.
#pragma once

#include <cstring>

#include "harness/compare/judge.h"

namespace stridefuzz {

// Agreement is the empty message. `rest` travels behind the divergence.
inline std::string pack_verdict(const Verdict& verdict, std::string_view rest = {}) {
  if (!verdict) return {};
  const std::array<size_t, 4> header{verdict->position, static_cast<size_t>(verdict->kind), verdict->detail.size(),
                                     verdict->half_done};
  return std::string(reinterpret_cast<const char*>(header.data()), sizeof header) + verdict->detail + std::string(rest);
}

// Leaves `rest` in the message.
inline Verdict unpack_verdict(std::string_view& message) {
  std::array<size_t, 4> header{};
  if (message.size() < sizeof header) return std::nullopt;
  std::memcpy(header.data(), message.data(), sizeof header);
  Divergence divergence{header[0], static_cast<Kind>(header[1]), std::string(message.substr(sizeof header, header[2])),
                        header[3] != 0};
  message.remove_prefix(sizeof header + divergence.detail.size());
  return divergence;
}

}  // namespace stridefuzz
