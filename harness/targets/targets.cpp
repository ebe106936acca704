#include "harness/targets/targets.h"

#include <fmt/format.h>

#include "harness/cases/case.h"
#include "harness/cases/spelling.h"
#include "harness/compare/gradients.h"
#include "harness/compare/scatter_add.h"
#include "harness/targets/libtorch/libtorch.h"

namespace stridefuzz {
namespace {

template <typename SomeJudge>
std::unique_ptr<Judge> on_libtorch(Budget budget) {
  return std::make_unique<SomeJudge>(make_libtorch_session(budget), budget);
}

bool any_op(const Op& /*op*/) { return true; }

constexpr Target kTargets[] = {
    {"eager", "libtorch's CPU kernels, observed after every call", "EEEEEEEEEEE", any_op, on_libtorch<LockstepJudge>},
    {"autograd", "the gradients of chains of views", "EEEEE-E----", is_differentiable_view,
     on_libtorch<GradientJudge>}};

}  // namespace

std::span<const Target> all_targets() { return kTargets; }

const Target& target_named(std::string_view name) {
  std::vector<std::string_view> names;
  for (const Target& target : kTargets) {
    if (target.name == name) return target;
    names.push_back(target.name);
  }
  const std::string hint = suggestion(name, names);
  throw InputError(
      fmt::format("unknown target '{}'{}", name, hint.empty() ? "; `stridefuzz targets` lists them" : hint));
}

std::unique_ptr<Judge> start_target(const Setup& setup, Budget budget) {
  for (const std::string& library : setup.libraries) load_kernel_library(library);
  return setup.target->make_judge(budget);
}

OpPool op_pool(const Target& target, std::span<const std::string> names) {
  std::vector<bool> named(all_ops().size(), names.empty());
  for (const std::string& name : names) {
    const std::vector<const Op*> ops = ops_named(name);
    if (ops.empty()) throw InputError(unknown_op_message(name));
    for (const Op* op : ops) named[op->index] = true;
  }
  OpPool pool = all_callable_ops();
  std::erase_if(pool, [&](const Op* op) { return !named[op->index] || !target.takes(*op); });
  if (pool.empty()) throw InputError(fmt::format("the target {} takes none of the ops that are named", target.name));
  return pool;
}

std::string torch_release() { return libtorch_version(); }

}  // namespace stridefuzz
