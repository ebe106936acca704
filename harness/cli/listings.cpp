#include "harness/cli/listings.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "harness/targets/excluded_ops.h"
#include "harness/targets/libtorch/libtorch.h"
#include "harness/targets/targets.h"

namespace stridefuzz {

std::string ops_listing() {
  OpPool ops = all_callable_ops();
  std::sort(ops.begin(), ops.end(),
            [](const Op* a, const Op* b) { return std::tie(a->family, a->name) < std::tie(b->family, b->name); });
  std::string text;
  for (const Op* op : ops) {
    std::vector<std::string_view> params;
    params.reserve(op->params.size());
    for (const Param& param : op->params) params.push_back(param.name);
    text += fmt::format("{:<40} {:<16} ({}){}\n", op->name, name_of(op->family), fmt::join(params, ", "),
                        libtorch_has(*op) ? "" : fmt::format("  skipped: PyTorch {} lacks it", torch_release()));
  }
  text += fmt::format("\n{} ops are covered. Left out:\n", ops.size());
  for (const ExcludedOps& excluded : kExcludedOps) text += fmt::format("  {}: {}\n", excluded.reason, excluded.names);
  return text;
}

std::string targets_listing() {
  std::string text;
  for (const Target& target : all_targets()) {
    std::vector<std::string_view> errors;
    for (size_t kind = 0; kind < kKindCount; ++kind) {
      if (target.contract[kind] == 'E') errors.push_back(kKindNames[kind]);
    }
    text += fmt::format("{:<10} PyTorch {}: {}\n{:<10} errors: {}\n", target.name, torch_release(), target.summary, "",
                        fmt::join(errors, ", "));
  }
  return text;
}

}  // namespace stridefuzz
