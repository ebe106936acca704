// A program is a list of calls. Storages and inputs are declared by calls too, so one mechanism handles all.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "reference/program/op.h"

namespace stridefuzz {

inline constexpr int64_t kMaxRank = 64;
inline constexpr int kMaxThreads = 64;

// A result of an op without a rule, as eager gave it.
struct Adopted : Layout {
  DType dtype = DType::Float32;
  bool conj = false;
  bool neg = false;
  // The first tensor that lies in its storage, counting the call's operands and then its results.
  int32_t first_alias = 0;
  bool is_that_alias = false;    // it is that tensor itself
  bool has_free_values = false;  // PyTorch does not promise them

  bool operator==(const Adopted&) const = default;
};

struct Call {
  const Op* op = nullptr;
  std::vector<Arg> args;  // one for each parameter
  // Without a rule, these let the reference follow later calls. They are a hint, which each run on eager renews.
  std::vector<Adopted> results;

  bool operator==(const Call& other) const { return op == other.op && args == other.args; }
};

struct Program {
  std::vector<Call> calls;
  Refs returned;              // all that a compiled target shows, beside its inputs' storages
  bool returns_list = false;  // even of one tensor, for which a tracer may build another graph than for the bare one

  int threads = 1;  // that ops without a rule, and compiled kernels, may use
  // Settings that say how a target is to run it. The reference needs none.
  std::map<std::string, std::string, std::less<>> usage;

  bool returns_bare() const { return returned.size() == 1 && !returns_list; }
  bool operator==(const Program&) const = default;
};

// Positions of the arguments of the two declarations.
// A storage of more cells may list fewer values, which then repeat.
inline constexpr int64_t kMostListedCells = 8192;

struct StorageArg {
  enum : uint8_t { kDType, kCells, kValues, kResizable };
};
struct InputArg {
  enum : uint8_t { kStorage, kSizes, kStrides, kOffset, kDType, kConj, kNeg };
};

// A storage without listed values counts upward, from this many times its position, and starts over after the period.
inline constexpr int64_t kCellsBetweenStorages = 16;

inline int64_t default_period(DType dtype) {
  if (is_float8(dtype)) return 7;
  if (dtype == DType::Complex32) return 251;
  if (itemsize(dtype) == 2) return dtype == DType::BFloat16 ? 251 : 2039;
  return itemsize(dtype) == 1 ? 127 : int64_t{1} << 24;
}

const Op& storage_op();
const Op& input_op();

// Fills in the defaults after the given arguments. Throws std::invalid_argument if they do not suit the op.
Call make_call(const Op& op, std::vector<Arg> args);

Call storage_call(DType dtype, int64_t cells);
Call input_call(Ref storage, const Layout& layout);
Layout input_layout(const Call& input);

// Appends a call and gives its first result.
Ref append(Program& program, Call call);

// Appends an input, which names its dtype only if that is not the storage's.
Ref append_input(Program& program, Ref storage, const Layout& layout, DType dtype, bool conj, bool neg);

// Calls that are no declarations.
int count_op_calls(const Program& program);

// Every argument has its parameter's type, and every Ref points back to something of the right kind.
// Calls before `first` are taken on trust.
bool is_well_formed(const Program& program, size_t first = 0);

template <typename MaybeConstCall, typename Visit>
void for_each_operand(MaybeConstCall& call, Visit visit) {
  for (auto& arg : call.args) for_each_ref(arg, visit);
}

}  // namespace stridefuzz
