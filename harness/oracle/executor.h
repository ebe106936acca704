// Runs programs on the reference and on a target, and compares their snapshots.
#pragma once

#include <algorithm>
#include <functional>

#include "harness/generate/sample.h"
#include "harness/os/breakpoints.h"
#include "harness/os/message.h"
#include "harness/program/encoding.h"
#include "harness/trace/compare.h"

namespace stridefuzz {

// The target cannot be run at all, which exit code 3 stands for.
class TargetError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A call that ends its process, or writes outside its memory, even on plain operands breaks an unchecked precondition.
inline constexpr std::string_view kTwinIsUnsafe =
    "the plain twin crashes, hangs or reaches outside its memory, so the call is invalid";

// With these excuses, a result's values have not been compared at all.
inline constexpr std::string_view kUninitialisedValues = "values are uninitialised, in the plain twin too";
inline constexpr std::string_view kRandomValues = "values are random";

struct Verdict {
  Divergences divergences;  // in the order of the calls, and of each call the worst first
  bool compared_last_call = false;
  int64_t graph = -1;  // see Snapshot

  // Of the last call of an op that has no rule: what its plain twin gives, or why it was not compared.
  std::vector<Shape> outputs;
  std::string excuse;
  // Encoded. The call that diverges by itself, if its operands come from such an op and so are unknown to the
  // reference.
  std::string inlined;

  int64_t new_blocks = 0;  // of libtorch, or lines of Python, that it was the first to reach
  int64_t runs = 1;        // that it took to diverge, or that were tried

  bool diverges() const { return !divergences.empty(); }
  bool is_unsafe() const { return std::ranges::any_of(divergences, &Divergence::is_unsafe); }
  Divergences at(size_t position) const {
    Divergences there = divergences;
    std::erase_if(there, [&](const Divergence& divergence) { return divergence.position != position; });
    return there;
  }
  std::optional<Divergence> worst(const Contract& contract) const {
    Divergences sorted = divergences;
    sort_worst_first(sorted, contract);
    return sorted.empty() ? std::nullopt : std::optional(sorted.front());
  }
  auto fields() { return std::tie(divergences, compared_last_call, graph, outputs, excuse, inlined, new_blocks); }
};

// A tensor as a target showed it, kept for a person to look at.
struct TensorCopy {
  Ref ref;
  Layout layout;
  std::optional<DType> dtype;
  int64_t storage = 0;  // equal for tensors that share one
  std::vector<uint8_t> bytes;

  auto fields() { return std::tie(ref, layout.sizes, layout.strides, layout.storage_offset, dtype, storage, bytes); }
};

// Follows an executor through the calls that are no declarations.
class Monitor {
 public:
  virtual ~Monitor() = default;
  virtual void before(const Call& /*call*/, const Interpreter& /*reference*/) {}
  // The reference has run the call, and the target is about to. A reason keeps it from doing so.
  virtual std::string_view veto(const Call& /*call*/, const Interpreter& /*reference*/) { return {}; }
  virtual void compared(const Call& /*call*/, const Outcome& /*outcome*/) {}
  virtual void skipped(const Op& /*op*/, std::string_view /*reason*/) {}
  // The call is compared, but for a difference that is no bug.
  virtual void excused(std::string_view /*reason*/) {}
  // What happens meanwhile is not the target's doing.
  virtual void enters_twin(bool /*enters*/) {}
  // Of a batch; kWholeBatch when its programs run together.
  static constexpr size_t kWholeBatch = SIZE_MAX;
  virtual void begins_program(size_t /*position*/) {}
  virtual bool is_in_batch() const { return false; }
  virtual void observed(Ref /*ref*/, const TensorState& /*tensor*/) {}

  // The calls from `position` on are not run.
  void skip_rest(const Program& program, size_t position, std::string_view reason) {
    for (; position < program.calls.size(); ++position) {
      if (!program.calls[position].op->is_declaration()) skipped(*program.calls[position].op, reason);
    }
  }
};

class Executor {
 public:
  virtual ~Executor() = default;
  // The program must be well formed.
  virtual Verdict check(const Program& program, Monitor& monitor) = 0;
  virtual std::vector<Verdict> check_all(std::span<const Program> programs, Monitor& monitor) {
    std::vector<Verdict> verdicts;
    for (const Program& program : programs) {
      monitor.begins_program(verdicts.size());
      verdicts.push_back(check(program, monitor));
      verdicts.back().new_blocks = take_new_blocks();
    }
    return verdicts;
  }
  // Runs the program, and reports the calls that the kernel of its last call makes.
  virtual void trace(const Program& /*program*/, const std::function<void(const Program&)>& /*report*/) {}
};

inline void pack_into(std::string& message, const Program& program) { pack_into(message, encode_program(program)); }

inline void unpack_from(std::string_view& message, Program& program) {
  std::string bytes;
  unpack_from(message, bytes);
  if (!decode_program(bytes, program)) throw std::logic_error("a malformed program was sent");
}

}  // namespace stridefuzz
