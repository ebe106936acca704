// An op of the table, bound by name to the dispatcher.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

#include "reference/program/op.h"

namespace stridefuzz {

struct BoxedOp {
  static constexpr int kDefault = -1;

  c10::OperatorHandle handle;
  // For each argument of the schema, the op's parameter of that name, or kDefault.
  std::vector<int> params;
};

// Nothing if this release has no such op.
std::optional<BoxedOp> bind_to_dispatcher(const Op& op);

// For the ops that the dispatcher cannot call: the declarations, resize_storage, and most queries.
bool is_called_directly(const Op& op);

}  // namespace stridefuzz
