#include "harness/generate/reshaping.h"

#include <set>
#include "harness/generate/editing.h"
#include "reference/model/dense_strides.h"

namespace stridefuzz {
namespace {

constexpr size_t kMostShapes = 3;

// Equal sizes are mostly equal for a reason, so they change together. Dense inputs stay dense, in their order.
Program with_size(Program program, int64_t from, int64_t to) {
  for (Call& call : program.calls) {
    if (call.op == &storage_op()) call.args[StorageArg::kValues] = None{};
    if (call.op != &input_op()) continue;
    const Layout before = input_layout(call);
    Ints sizes = before.sizes;
    std::replace(sizes.begin(), sizes.end(), from, to);
    Ints order = first_integers(before.dim());
    std::reverse(order.begin(), order.end());
    std::stable_sort(order.begin(), order.end(), [&](int64_t a, int64_t b) { return before.strides[a] < before.strides[b]; });
    if (sizes != before.sizes && is_non_overlapping_and_dense(before)) call.args[InputArg::kStrides] = packed_strides(sizes, order);
    call.args[InputArg::kSizes] = sizes;
  }
  fit_storages(program, true);
  return program;
}

// A function unpacks a fixed number of results.
std::optional<std::vector<int32_t>> result_counts(const Program& program, Budget budget) {
  Interpreter reference(budget, Tracking::LayoutsOnly);
  std::vector<int32_t> counts;
  for (const Call& call : program.calls) {
    const Outcome& outcome = reference.step(call);
    if (outcome.status != Status::Done) return std::nullopt;
    counts.push_back(outcome.result_count);
  }
  return counts;
}

}  // namespace

std::vector<Program> on_other_shapes(const Program& program, Budget budget) {
  std::set<int64_t, std::greater<>> sizes;
  for (const Call& call : program.calls) {
    if (call.op != &input_op()) continue;
    for (const int64_t size : input_layout(call).sizes) sizes.insert(size);
  }
  const auto counts = result_counts(program, budget);
  std::vector<Program> others;
  for (size_t step = 0; step < kMostShapes; ++step) {
    for (const int64_t size : sizes) {
      const std::array<int64_t, kMostShapes> goals{std::max<int64_t>(exact_add(size, 1), 2), size == 1 ? 3 : 1, size == 0 ? 3 : 0};
      Program other = with_size(program, size, goals[step]);
      if (result_counts(other, budget) != counts) continue;
      others.push_back(std::move(other));
      break;
    }
  }
  return others;
}

}  // namespace stridefuzz
