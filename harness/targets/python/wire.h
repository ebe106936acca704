// Messages to and from the Python worker. harness/python/wire.py is the other end.
#pragma once

#include <nlohmann/json.hpp>

#include "harness/system/child.h"
#include "harness/targets/runner.h"

namespace stridefuzz {

using Json = nlohmann::json;

// JSON, with raw bytes that it points into.
struct Message {
  Json json;
  std::string attached;

  Json attach(std::span<const uint8_t> bytes);
  std::vector<uint8_t> bytes_at(const Json& span) const;

  std::string pack() const;
  static Message unpack(const std::string& packed);
};

Json layout_json(const Observed& layout);
Raised raised_from(const Json& refusal);

// The caller says which number stands for a storage's key.
Observed observed_from(const Json& tensor, int storage);

// The first exchange with a Python process. Throws a TargetError that begins with `failure` if it is broken or dies.
Message ask_child(Child& child, const Message& request, const std::string& failure);

// A fresh server process, forked by the worker's hub. It is killed when this is closed.
class Connection {
 public:
  // Throws a TargetError if the recipe does not load.
  Connection(int hub_fd, const std::string& recipe);

  // If the server dies, this process ends in the same way, which its sandbox then sees as the target's crash.
  Message ask(const Message& request) const;

  bool has(const Op& op) const { return !missing_[op.index]; }

 private:
  Channel channel_;
  std::vector<bool> missing_;
};

}  // namespace stridefuzz
