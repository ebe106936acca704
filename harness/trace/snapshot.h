// What a call or a program leaves behind: layouts, aliasing, values and refusals. The reference and every target
// give the same type. A snapshot only points to the bytes of storages, so it lasts until its source runs again.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "reference/program/interpreter.h"

namespace stridefuzz {

// Where in a program a tensor was observed. It means the same on every target and in every process.
using Site = int64_t;

inline constexpr int kSiteBits = 24;
constexpr Site site_of(int64_t step, int64_t index) { return (step << kSiteBits) | index; }

struct StorageState {
  int64_t name = 0;  // equal for tensors that share it
  int64_t nbytes = 0;
  std::span<const uint8_t> bytes;    // empty on a target without memory
  std::span<const uint8_t> defined;  // the bits that have a right value; empty if all do
  bool has_stray_write = false;      // memory beside it has changed
};

struct TensorState : Layout {
  std::optional<DType> dtype;  // nothing if the reference does not know it
  bool conj = false;
  bool neg = false;
  int64_t identity = 0;  // equal for two names of one tensor
  StorageState storage;
  Site site = 0;

  // Only in an expected snapshot.
  std::string_view label;       // "the result", "self"; empty for a tensor that stands for its whole storage
  bool is_inner_view = false;   // a view of a tensor that the program made
  bool has_overflowed = false;  // so any layout of the same cells is right
  bool is_written = false;      // by a call that is refused
};

// An exception of the target's, or the reference's refusal.
struct Raised {
  ErrorClass error = ErrorClass::Runtime;
  std::string message;             // one line; of the reference, the reason
  std::string origin;              // the function that raised it, if that is known
  std::vector<std::string> types;  // in Python: its class, then those that it derives from or was wrapped in
  std::string declared;            // the reason of the back end's author, if an entry covers it
};

struct StorageHash {
  std::span<const uint8_t> bytes;
  std::string digest;
};

struct Snapshot {
  std::optional<Raised> refusal;
  int32_t result_count = 0;
  int64_t answer = 0;                // of a query
  std::vector<TensorState> tensors;  // the results, then the operands or declarations
  std::vector<StorageHash> hashes;
  int64_t graph = 0;                   // equal for programs of a batch that were compiled together
  int64_t new_lines = 0;               // of Python, that its graph was the first to run
  std::shared_ptr<const void> memory;  // keeps the bytes alive, if nothing else does

  // Only in an expected snapshot.
  std::string_view subject = "the call";
  bool is_end_state = false;  // of a whole program, which does not show the class of a refusal, bits or identity
  bool may_refuse = false;    // any refusal is right
  int64_t most_elements = Budget{}.elements;
};

// With the reference's own numbers as the names of its storage and of itself.
void describe(const Tensor& tensor, TensorState& state);

// Every element lies inside the storage.
bool is_inside_storage(const TensorState& tensor);

// Replaces one side's own names for storages and tensors by the site at which each was first seen. Two sides then have
// the same aliasing just when they have the same names.
class Naming {
 public:
  void apply(TensorState& tensor);
  // Forgets what was first seen in this step or later.
  void rewind(size_t step);
  std::optional<int64_t> storage_named(Site name) const;

 private:
  using Names = std::vector<std::pair<int64_t, Site>>;
  Names storages_;
  Names identities_;
};

}  // namespace stridefuzz
