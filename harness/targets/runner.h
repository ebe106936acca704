// A target that runs a program as one function, and shows only what that returns and its inputs. It never judges.
#pragma once

#include "harness/targets/observer.h"

namespace stridefuzz {

// A storage or an input, as it is when the program starts.
struct Declared {
  Observed layout;        // `storage` is the position, among the declarations, of its storage
  bool is_input = false;  // if not, a storage
  bool resizable = true;
  std::vector<uint8_t> bytes;
};

// One call of the function. All turns of a task differ only in their declarations.
struct Turn {
  Program program;
  std::vector<Declared> declared;
};

struct Task {
  std::vector<Turn> turns;
  bool marked = false;   // sizes are marked as dynamic
  bool batched = false;  // it may share a graph with other tasks
  bool alone = true;     // no other program runs with it, so it is compiled just as a user's would be
};

struct StorageCopy {
  int64_t nbytes = 0;
  std::vector<uint8_t> bytes;
};

// The state after a turn. Ref{0, i} is the ith of `tensors`: the declarations, then what was returned.
struct Snapshot final : Observer {
  std::optional<Raised> refusal;
  std::vector<Observed> tensors;
  std::vector<StorageCopy> storages;
  std::vector<std::vector<std::string>> digests;  // for each tensor, hashes that must all be equal

  void observe(Ref ref, Observed& observed) override { observed = tensors.at(ref.result); }
  std::span<const uint8_t> storage_bytes(int storage) override { return storages.at(storage).bytes; }
  int64_t storage_size(int storage) override { return storages.at(storage).nbytes; }
};

class Runner {
 public:
  virtual ~Runner() = default;

  virtual bool has(const Op& op) = 0;

  // For each task a snapshot of each turn, up to one that is refused.
  virtual std::vector<std::vector<Snapshot>> run(std::span<const Task> tasks) = 0;
};

}  // namespace stridefuzz
