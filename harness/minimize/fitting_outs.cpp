#include "harness/minimize/fitting_outs.h"

#include <utility>

#include "harness/generate/editing.h"
#include "reference/model/dense_strides.h"

namespace stridefuzz {

void offer_fitting_outs(const Program& program, Budget budget, const Offer& offer) {
  Interpreter reference(budget, Tracking::LayoutsOnly);
  for (int32_t i = 0; std::cmp_less(i, program.calls.size()); ++i) {
    const std::optional<size_t> out = program.calls[i].op->find(Role::Out);
    if (!reference.step(program.calls[i]).resized || !out) continue;
    const Tensor& result = *reference.find({i, 0});
    Program variant = program;
    insert_calls(variant, i,
                 {storage_call(result.dtype, result.numel()), input_call({i, 0}, contiguous_layout(result.sizes))});
    variant.calls[i + 2].args[*out] = Ref{i + 1, 0};
    offer(std::move(variant));
  }
}

}  // namespace stridefuzz
