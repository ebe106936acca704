// A target that runs a program as one function, and shows only what that returns and its inputs. It never judges.
#pragma once

#include "harness/oracle/executor.h"

namespace stridefuzz {

// One call of the function. All turns of a task differ only in their declarations.
struct Turn {
  Program program;
  // The storages and inputs as they are when the program starts. A storage's name is its position among them.
  Snapshot declared;

  bool is_input(const TensorState& tensor) const { return tensor.storage.name != &tensor - declared.tensors.data(); }
};

struct Task {
  std::vector<Turn> turns;
  bool marked = false;   // sizes are marked as dynamic
  bool batched = false;  // it may share a graph with other tasks
  // If it trains: the inputs that get a gradient. The first turn then runs on eager, and any second one on the
  // target. Each shows the gradients.
  std::vector<size_t> leaves;
  std::vector<size_t> held;  // the inputs that a module holds
  uint64_t seed = 1;         // of each turn
  bool alone = true;         // no other program runs with it, so it is compiled just as a user's would be
};

class Runner {
 public:
  virtual ~Runner() = default;

  virtual bool has(const Op& op) = 0;

  // For each task a snapshot of each turn, up to one that is refused. It holds the declarations and then the results,
  // with the runner's own names for their storages.
  // `begins` is told the positions of the tasks that are about to run together; none if that may be any.
  using Begins = std::function<void(std::span<const size_t>)>;
  virtual std::vector<std::vector<Snapshot>> run(std::span<const Task> tasks, const Begins& begins = nullptr) = 0;
};

// Starts a runner of eager, in the target's own PyTorch.
using StartEagerRunner = std::function<std::unique_ptr<Runner>()>;

}  // namespace stridefuzz
