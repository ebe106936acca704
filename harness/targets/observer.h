// What can be seen of a target's tensors.
#pragma once

#include <span>
#include <string>

#include "reference/program/program.h"

namespace stridefuzz {

struct Observed : Layout {
  std::optional<DType> dtype;  // nothing if the reference does not know it
  bool conj = false;
  bool neg = false;
  int storage = 0;         // equal for tensors that share one
  uintptr_t identity = 0;  // equal for two names of one tensor
};

// An exception of the target's.
struct Raised {
  ErrorClass error = ErrorClass::Runtime;
  std::string message;  // one line
  std::string origin;   // the function that raised it or, in libtorch, the first words
  std::string wrapper;  // the class of the exception that reached the caller
};

// The letters at the start of a message, which do not change with the numbers in it.
inline std::string first_words(std::string message) {
  constexpr size_t kLetters = 24;
  std::erase_if(message, [](unsigned char c) { return std::isalpha(c) == 0; });
  return message.substr(0, kLetters);
}

class Observer {
 public:
  virtual ~Observer() = default;

  virtual void observe(Ref ref, Observed& observed) = 0;

  // Empty on a target without memory.
  virtual std::span<const uint8_t> storage_bytes(int storage) = 0;
  virtual int64_t storage_size(int storage) = 0;

  // Whether memory beside this storage, or beside one that has been freed since the last question, was written to.
  virtual bool has_stray_write(int /*storage*/) { return false; }
};

// The target cannot be run at all, which exit code 3 stands for.
class TargetError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace stridefuzz
