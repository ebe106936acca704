#include "harness/minimize/weight.h"

#include <bit>

namespace stridefuzz {
namespace {

// Small numbers weigh by their value, huge ones by how round they are.
int64_t weight(int64_t value) {
  if (value == kInt64Max || value == kInt64Min) return value < 0 ? 201 : 200;
  const auto magnitude = static_cast<uint64_t>(std::abs(value));
  const auto size = static_cast<int64_t>(
      magnitude <= 32 ? 2 * magnitude : 64 + (3 * std::bit_width(magnitude)) + std::popcount(magnitude));
  return size + (value < 0 ? 3 : 0);
}

int64_t weight(const Arg& arg, const Param& param) {
  const int64_t given = param.fallback && *param.fallback != arg ? 1 : 0;
  switch (type_of(arg)) {
    case ArgType::Refs: return 8 * std::ssize(std::get<Refs>(arg));
    case ArgType::Int: return param.fallback == arg ? 0 : given + weight(std::get<int64_t>(arg));
    case ArgType::Ints: {
      int64_t total = 0;
      for (const int64_t item : std::get<Ints>(arg)) total += 8 + weight(item);
      return total;
    }
    case ArgType::Scalar: return std::get<Scalar>(arg) == Scalar::of_int(1) ? 0 : 4;
    case ArgType::Scalars: return 8 + std::ssize(std::get<Scalars>(arg));
    case ArgType::DType: {
      const auto dtype = std::get<DType>(arg);
      if (dtype == DType::Float32) return given;
      return given + (dtype == DType::Int64 || dtype == DType::Complex64 ? 8 : 12);
    }
    default: return 2 * given;
  }
}

}  // namespace

int64_t weight(const Program& program) {
  int64_t total = 0;
  for (const Call& call : program.calls) {
    total += 4;
    for (size_t p = 0; p < call.args.size(); ++p) total += weight(call.args[p], call.op->params[p]);
  }
  return total;
}

}  // namespace stridefuzz
