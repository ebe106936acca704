#include "reference/layouts.h"

#include <stdexcept>

namespace stridefuzz {

Ref Layouts::run(Call call) {
  const Ref result = append(program_, std::move(call));
  if (!is_well_formed(program_, result.call)) {
    program_.calls.pop_back();
    throw std::invalid_argument("an operand is no tensor of an earlier call");
  }
  reference_.step(program_.calls.back());
  return result;
}

Ref Layouts::input(const Layout& layout, DType dtype) {
  const int64_t cells = layout.sizes.size() == layout.strides.size() ? cells_needed(layout) : 0;
  const Ref made = run(input_call(run(storage_call(dtype, std::max<int64_t>(cells, 0))), layout));
  if (outcome(made).status != Status::Done)
    throw std::invalid_argument("invalid input: " + std::string(outcome(made).reason));
  return made;
}

Ref Layouts::call(std::string_view op, std::vector<Arg> args) { return run(make_call(op_named(op), std::move(args))); }

Tensor Layouts::tensor(Ref result) const {
  const Tensor* found = reference_.find(result);
  if (found == nullptr) throw std::out_of_range("the call gave no such result: " + std::string(outcome(result).reason));
  return *found;
}

}  // namespace stridefuzz
