// The gradient that the reference's index maps imply for a chain of views.
#pragma once

#include <map>

#include "reference/program/interpreter.h"

namespace stridefuzz {

// Numbers are in row-major order, two for a complex element.
struct GradientProbe {
  Ref result;
  Ref leaf;
  std::vector<double> upstream;  // a gradient for the result
  std::vector<double> expected;  // what it adds up to in the leaf
};

// The ops through which gradients are followed.
bool is_differentiable_view(const Op& op);

// Follows, call by call, which number of which input each number of a tensor shows.
class ViewChains {
 public:
  // Runs the call on `reference`. Gives a probe for each of its results, or says in `excuse` why there are none.
  std::vector<GradientProbe> step(const Call& call, Interpreter& reference, std::string_view& excuse);

 private:
  struct Origin {
    Ref leaf;
    size_t leaf_numbers = 0;
    std::vector<int64_t> numbers;  // 1 + the leaf's number that each shows; negative if it shows it negated
  };

  std::string_view follow(const Call& call, Interpreter& reference);
  std::string_view follow_as_strided(const Tensor& input, const Origin& origin, const Tensor& result, Ref ref);

  std::map<Ref, Origin> origins_;
};

// The probes for the last call of a program.
std::vector<GradientProbe> gradient_probes(const Program& program);

}  // namespace stridefuzz
