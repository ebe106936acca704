// Where a call's tensors, dtypes and scalars come from: a program under construction, or a sweep's scope.
#pragma once

#include "harness/generate/choices.h"
#include "reference/program/program.h"

namespace stridefuzz {

struct Operand {
  Ref ref;
  Tensor tensor;  // its values are not tracked
};

class Supply {
 public:
  virtual ~Supply() = default;

  virtual Operand subject(const Wants& wants) = 0;

  // A tensor of these sizes, in any layout. It may share a storage with `beside`, or be that tensor.
  // It mostly has the given dtype; with `exact_dtype`, always.
  virtual Operand partner(const Ints& sizes, DType dtype, const Operand* beside, bool exact_dtype) = 0;

  // An int64 tensor that stands for numbers.
  virtual Operand integers(const Ints& sizes, const Ints& values) = 0;

  // Sizes that nothing else constrains. `of_subject` if the call has no tensor for a subject.
  virtual Ints sizes(int64_t min_rank, bool of_subject) = 0;

  // The largest stride, step or count that is worth choosing freely.
  virtual int64_t reach() const = 0;

  virtual DType dtype(DType usual) = 0;
  virtual Scalar value(DType of) = 0;

  // Whether a choice that has nothing to do with layouts, such as a flag, is varied.
  virtual bool varies_options() const = 0;
};

// Declares a storage that holds the values, and a tensor over it.
std::pair<Call, Call> integer_input(Ref storage, const Ints& sizes, const Ints& values);

}  // namespace stridefuzz
