#include "harness/trace/compare_gradients.h"

#include <fmt/format.h>

#include "harness/program/encoding.h"
#include "harness/program/printer.h"
#include "harness/trace/compare_calls.h"

namespace stridefuzz {
namespace {

Divergence of_gradient(Kind kind, Aspect aspect, size_t leaf, const std::string& detail) {
  return {0, kind, detail, false, "", aspect, static_cast<Site>(leaf), stable_hash(detail)};
}

}  // namespace

Divergences compare_gradient_layouts(const Snapshot& right, const Snapshot& seen) {
  if (seen.refusal) {
    return {{0, Kind::Refuses, "training is refused: " + seen.refusal->message, false, seen.refusal->origin,
             Aspect::Refusal}};
  }
  Divergences found;
  for (size_t leaf = 0; leaf < right.tensors.size(); ++leaf) {
    const TensorState& gradient = seen.tensors.at(leaf);
    if (gradient.sizes != right.tensors[leaf].sizes || gradient.dtype != right.tensors[leaf].dtype) {
      found.push_back(of_gradient(Kind::Shape, Aspect::Layout, leaf,
                                  fmt::format("gradient {} has sizes={}; expected {} in the leaf's dtype", leaf,
                                              to_text(gradient.sizes), to_text(right.tensors[leaf].sizes))));
    } else if (!is_inside_storage(gradient) || (!gradient.is_empty() && gradient.storage.bytes.empty())) {
      found.push_back(of_gradient(Kind::OutOfBounds, Aspect::Bounds, leaf,
                                  fmt::format("gradient {} reaches past its storage", leaf)));
    }
  }
  sort_worst_first(found, {});
  return found;
}

OutputValues values_of_gradients(const Snapshot& gradients) {
  OutputValues values;
  for (const TensorState& tensor : gradients.tensors) {
    const CallState held{{{tensor.storage.nbytes, {tensor.storage.bytes.begin(), tensor.storage.bytes.end()}}}};
    const CallState::View view{tensor, tensor.dtype.value(), tensor.conj, tensor.neg};
    values.push_back(held.is_inside(view) ? held.values(view) : Values{view.dtype});
  }
  return values;
}

Divergences wrong_gradients(const ValueTrial& trial, const ValueVerdict& verdict) {
  Divergences found;
  for (const ElementAt place : verdict.wrong) {
    found.push_back(of_gradient(Kind::Values, Aspect::Elements, place.output,
                                wrong_element_text(trial, verdict, place, fmt::format("gradient {}", place.output))));
  }
  return found;
}

}  // namespace stridefuzz
