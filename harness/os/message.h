// Packs values into messages between processes of one build.
#pragma once

#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>

namespace stridefuzz {

template <typename List>
inline constexpr bool kIsFlat =
    requires(List list) { requires std::is_arithmetic_v<std::remove_pointer_t<decltype(list.data())>>; };

auto fields_of(auto& value) -> decltype(value.fields()) { return value.fields(); }

// A value is plain data, a string or vector of values, or a struct whose members `fields_of` ties.
template <typename Value>
void pack_into(std::string& message, const Value& value) {
  if constexpr (std::is_trivially_copyable_v<Value>) {
    message.append(reinterpret_cast<const char*>(&value), sizeof value);
  } else if constexpr (kIsFlat<Value>) {
    pack_into(message, value.size());
    message.append(reinterpret_cast<const char*>(value.data()), value.size() * sizeof *value.data());
  } else if constexpr (requires { value.size(); }) {
    pack_into(message, value.size());
    for (const auto& item : value) pack_into(message, item);
  } else {
    std::apply([&](const auto&... field) { (pack_into(message, field), ...); }, fields_of(const_cast<Value&>(value)));
  }
}

template <typename... Values>
std::string pack(const Values&... values) {
  std::string message;
  (pack_into(message, values), ...);
  return message;
}

template <typename Value>
void unpack_from(std::string_view& message, Value& value) {
  if constexpr (std::is_trivially_copyable_v<Value>) {
    message.remove_prefix(message.copy(reinterpret_cast<char*>(&value), sizeof value));
  } else if constexpr (requires { value.size(); }) {
    size_t size = 0;
    unpack_from(message, size);
    value.resize(size);
    if constexpr (kIsFlat<Value>) {
      message.remove_prefix(message.copy(reinterpret_cast<char*>(value.data()), size * sizeof *value.data()));
    } else {
      for (auto& item : value) unpack_from(message, item);
    }
  } else {
    std::apply([&](auto&... field) { (unpack_from(message, field), ...); }, fields_of(value));
  }
}

template <typename... Values>
void unpack(std::string_view message, Values&... values) {
  (unpack_from(message, values), ...);
}

}  // namespace stridefuzz
