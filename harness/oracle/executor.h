// Runs programs on the reference and on a target, and compares their snapshots.
#pragma once

#include <algorithm>
#include <functional>

#include "harness/generate/sample.h"
#include "harness/oracle/targets.h"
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

class Interrupted : public TargetError {
 public:
  Interrupted() : TargetError("interrupted") {}
};

// A call that ends its process, or writes outside its memory, even on plain operands breaks an unchecked precondition.
inline constexpr std::string_view kTwinIsUnsafe =
    "the plain twin crashes, hangs or reaches outside its memory, so the call is invalid";

// With these excuses, a result's values have not been compared at all.
inline constexpr std::string_view kUninitialisedValues = "values are uninitialised, in the plain twin too";
inline constexpr std::string_view kRandomValues = "values are random";

// What eager gives for a call that has no rule and was compared.
struct EagersResults {
  size_t position = 0;
  std::vector<Shape> outputs;
  std::vector<Adopted> results;

  auto fields() { return std::tie(position, outputs, results); }
};

struct Verdict {
  Divergences divergences;  // in the order of the calls, and of each call the worst first
  bool compared_last_call = false;
  int64_t graph = -1;  // see Snapshot

  std::vector<EagersResults> of_eager;
  std::string excuse;  // why a call without a rule was not compared
  // The diverging call as an encoded program of its own. Set if its operands come from a call without a rule, whose
  // values the reference cannot compute.
  std::string inlined;

  int64_t new_blocks = 0;  // of libtorch, or lines of Python, that it was the first to reach
  int64_t runs = 1;        // that it took to diverge, or that were tried

  bool diverges() const { return !divergences.empty(); }
  bool is_unsafe() const { return std::ranges::any_of(divergences, &Divergence::is_unsafe); }
  // A kernel that accepts invalid arguments may corrupt the heap, which then fails later. That cannot happen on a
  // target that only calls eager's ops from Python, since those check their arguments.
  bool spoils_its_process(const Target& target) const {
    const bool has_kernels = target.in_libtorch || target.compiles || target.is_named_by_user();
    return is_unsafe() || (has_kernels && target.contract.has_memory() &&
                           std::ranges::count(divergences, Kind::Accepts, &Divergence::kind) > 0);
  }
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
  // Lets the reference follow the program that this is the verdict of.
  void give_results(Program& program) const {
    for (const EagersResults& each : of_eager) program.calls[each.position].results = each.results;
  }
  auto fields() { return std::tie(divergences, compared_last_call, graph, of_eager, excuse, inlined, new_blocks); }
};

// A tensor as a target showed it, kept for a person to look at.
struct SeenTensor {
  Ref ref;
  TensorState tensor;
};

// Follows an executor through the calls that are no declarations.
class Monitor {
 public:
  static constexpr size_t kAnyCall = SIZE_MAX;

  virtual ~Monitor() = default;
  virtual void before(const Call& /*call*/, const Interpreter& /*reference*/) {}
  // A death from now on is that call's.
  virtual void reaches(size_t /*position*/) {}
  // The reference has run the call, and the target is about to. A reason keeps it from doing so.
  virtual std::string_view veto(const Call& /*call*/, const Interpreter& /*reference*/) { return {}; }
  virtual void compared(const Call& /*call*/, const Outcome& /*outcome*/) {}
  virtual void skipped(const Op& /*op*/, std::string_view /*reason*/) {}
  // The call is compared, but for a difference that is no bug.
  virtual void excused(std::string_view /*reason*/) {}
  // What happens meanwhile is not the target's doing.
  virtual void enters_twin(bool /*enters*/) {}
  // A death from now on is that of one of these programs of the batch; with none, of any.
  virtual void begins_programs(std::span<const size_t> /*positions*/) {}
  void begins_program(size_t position) { begins_programs({&position, 1}); }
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
  // The last program once more, with other layouts of its operands.
  virtual Verdict check_relaid(const Program& program, Monitor& monitor) { return check(program, monitor); }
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

inline auto fields_of(Adopted& result) {
  return std::tie(result.sizes, result.strides, result.storage_offset, result.dtype, result.conj, result.neg,
                  result.first_alias, result.is_that_alias, result.has_free_values);
}

inline void pack_into(std::string& message, const Program& program) { pack_into(message, encode_program(program)); }

inline void unpack_from(std::string_view& message, Program& program) {
  std::string bytes;
  unpack_from(message, bytes);
  if (!decode_program(bytes, program)) throw std::logic_error("a malformed program was sent");
}

}  // namespace stridefuzz
