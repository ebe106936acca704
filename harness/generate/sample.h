// One call of an op that has no rule, in a form that is easy to edit: its operands by their elements, not by storages.
#pragma once

#include "reference/program/interpreter.h"

namespace stridefuzz {

// Large enough for operands beyond the grain at which kernels start threads.
inline constexpr Budget kSampleBudget{int64_t{1} << 24, int64_t{1} << 18, 256};

// For the op of `stridefuzz.check`, whose sample is checked at its own size.
inline constexpr Budget kCheckBudget{int64_t{1} << 29, int64_t{1} << 24, 256};

// Smaller numbers among the arguments are mostly dims and modes.
inline constexpr int64_t kLeastSizeInArguments = 4;

bool has_unruled_op(const Program& program);

// A program that calls an op without a rule gets at least kSampleBudget.
Budget budget_for(const Program& program, Budget usual);

struct Shape {
  std::vector<int64_t> sizes;
  DType dtype = DType::Float32;

  auto fields() { return std::tie(sizes, dtype); }
};

struct SampleTensor : Layout {
  DType dtype = DType::Float32;
  // In row-major order. If there are too few they repeat; if there are none, the storage's default values serve.
  std::vector<Number> values;
  int64_t spare_cells = 0;  // of its storage, behind it
};

struct Sample {
  Call call;  // the `call` of a Ref is a position in `tensors`
  std::vector<SampleTensor> tensors;
  std::vector<Shape> outputs;  // the operands that it writes, then any other results; empty if they are not known
  int threads = 1;

  Ref add(const Ints& sizes, DType dtype, std::vector<Number> values);
  int64_t most_elements() const;

  // Calls `visit` with each parameter and each of its tensors.
  template <typename Visit>
  void for_each_tensor(Visit visit) {
    for (size_t p = 0; p < call.args.size(); ++p)
      for_each_ref(call.args[p], [&](Ref ref) { visit(call.op->params[p], tensors[ref.call]); });
  }
};

// Its gaps hold values that would show if they were read.
// With `may_repeat`, a large one lists only a few values.
Call storage_for(const SampleTensor& tensor, bool may_repeat = false);

// Each operand gets a storage of its own.
Program program_of(const Sample& sample);

// Nothing unless the program is just declarations and one call.
std::optional<Sample> sample_of(const Program& program, Budget budget);

// The distinct sizes of its tensors' dims, the largest first.
Ints sizes_of(const Sample& sample);

// Equal sizes are mostly equal for a reason, so they change together, and with `in_arguments` the equal integers too.
// Integer elements that may have been indices stay in range.
Sample with_size(Sample sample, int64_t from, int64_t to, bool in_arguments);

// The sample with the sizes and the dtype of `tensor` for its first operand. Nothing unless both are floating, and the
// sizes are within kSampleBudget. Its outputs change alike if its rank and its equal sizes can stay. Otherwise they are
// unknown, and it may be invalid.
std::optional<Sample> fitted_to(Sample sample, const Tensor& tensor, int64_t least_in_arguments);

// What the call will give, by its outputs. Strides are guessed. Nothing if the outputs are unknown.
std::vector<Adopted> likely_results(const Sample& sample);

Sample with_dtype(Sample sample, DType from, DType to);

}  // namespace stridefuzz
