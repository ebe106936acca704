// The one-call interface for back-end authors: what layout should this call give?
#pragma once

#include <string_view>
#include <vector>

#include "reference/program/interpreter.h"

namespace stridefuzz {

// Tracks no values, so tensors may have any size.
class Layouts {
 public:
  // A tensor in a storage of its own, just large enough. Throws std::invalid_argument for an invalid layout.
  Ref input(const Layout& layout, DType dtype = DType::Float32);

  // Runs an op by its ATen name; trailing arguments with defaults may be left out. Gives its first result.
  // Throws std::invalid_argument for an unknown op or arguments of the wrong type. A refusal is an Outcome.
  Ref call(std::string_view op, std::vector<Arg> args);

  const Outcome& outcome(Ref result) const { return reference_.outcome(result.call); }

  // Throws std::out_of_range, with the reason, if the call gave no such result.
  Tensor tensor(Ref result) const;

 private:
  Ref run(Call call);

  Program program_;
  Interpreter reference_{{kInt64Max, kInt64Max, Budget{}.results}, Tracking::LayoutsOnly};
};

}  // namespace stridefuzz
