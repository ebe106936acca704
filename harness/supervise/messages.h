// Messages between processes.
#pragma once

#include <cstring>

#include "harness/cases/encoding.h"
#include "harness/compare/judge.h"

namespace stridefuzz {

// Parts of any length, one after another.
inline void pack_part(std::string& message, std::string_view part) {
  const size_t size = part.size();
  message.append(reinterpret_cast<const char*>(&size), sizeof size).append(part);
}

inline std::string_view take_part(std::string_view& message) {
  size_t size = 0;
  std::memcpy(&size, message.data(), sizeof size);
  const std::string_view part = message.substr(sizeof size, size);
  message.remove_prefix(sizeof size + size);
  return part;
}

template <typename Plain>
void pack_plain(std::string& message, const Plain& value) {
  static_assert(std::is_trivially_copyable_v<Plain>);
  pack_part(message, {reinterpret_cast<const char*>(&value), sizeof value});
}

template <typename Plain>
Plain take_plain(std::string_view& message) {
  Plain value;
  take_part(message).copy(reinterpret_cast<char*>(&value), sizeof value);
  return value;
}

inline void pack_verdict(std::string& message, const Verdict& verdict) {
  pack_plain(message, verdict.has_value());
  if (!verdict) return;
  pack_plain(message, verdict->position);
  pack_plain(message, verdict->kind);
  pack_part(message, verdict->detail);
  pack_plain(message, verdict->half_done);
  pack_part(message, verdict->origin);
}

inline Verdict take_verdict(std::string_view& message) {
  if (!take_plain<bool>(message)) return std::nullopt;
  return Divergence{take_plain<size_t>(message), take_plain<Kind>(message), std::string(take_part(message)),
                    take_plain<bool>(message), std::string(take_part(message))};
}

inline void pack_sighting(std::string& message, const Sighting& sighting) {
  const Observed& observed = sighting.observed;
  pack_plain(message, sighting.ref);
  pack_plain(message, observed.dim());
  for (int64_t d = 0; d < observed.dim(); ++d) pack_plain(message, std::array{observed.sizes[d], observed.strides[d]});
  pack_plain(message, observed.storage_offset);
  pack_plain(message, observed.dtype);
  pack_plain(message, observed.storage);
  message.append(sighting.bytes.begin(), sighting.bytes.end());
}

inline Sighting read_sighting(std::string_view message) {
  Sighting sighting{take_plain<Ref>(message)};
  Observed& observed = sighting.observed;
  for (auto left = take_plain<int64_t>(message); left > 0; --left) {
    const auto [size, stride] = take_plain<std::array<int64_t, 2>>(message);
    observed.append_dim(size, stride);
  }
  observed.storage_offset = take_plain<int64_t>(message);
  observed.dtype = take_plain<std::optional<DType>>(message);
  observed.storage = take_plain<int>(message);
  sighting.bytes.assign(message.begin(), message.end());
  return sighting;
}

inline Program take_program(std::string_view& message) {
  Program program;
  if (!decode_program(take_part(message), program)) throw std::logic_error("a malformed program was sent");
  return program;
}

}  // namespace stridefuzz
