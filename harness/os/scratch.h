// A temporary folder.
#pragma once

#include <filesystem>

#include "harness/os/descriptor.h"

namespace stridefuzz {

class Scratch {
 public:
  // Also removes those that killed processes left behind.
  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
  Descriptor lock_;
};

}  // namespace stridefuzz
