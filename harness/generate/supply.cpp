#include "harness/generate/supply.h"

#include "reference/model/dense_strides.h"

namespace stridefuzz {

std::pair<Call, Call> integer_input(Ref storage, const Ints& sizes, const Ints& values) {
  Scalars scalars;
  // Cells hold integers up to 2^53.
  for (const int64_t value : values) scalars.push_back(Scalar::of_int(value % (int64_t{1} << 53)));
  Call declared = storage_call(DType::Int64, length_of(values));
  declared.args[StorageArg::kValues] = std::move(scalars);
  return {std::move(declared), input_call(storage, contiguous_layout(sizes))};
}

}  // namespace stridefuzz
