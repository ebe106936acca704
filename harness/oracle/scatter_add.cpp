#include "harness/oracle/scatter_add.h"

#include <numeric>

#include "reference/laws/index_map.h"
#include "reference/model/cursor.h"

namespace stridefuzz {
namespace {

int64_t parts_of(DType dtype) { return is_complex(dtype) ? 2 : 1; }

// Sums of a few small weights stay exact in these.
bool has_exact_gradients(DType dtype) { return dtype >= DType::Float32; }

}  // namespace

bool is_differentiable_view(const Op& op) {
  return (has_index_map(op) || op.name == "as_strided") && op.name != "detach" && op.name != "view.dtype";
}

// as_strided names cells, so its map goes through the input's own.
std::string_view ViewChains::follow_as_strided(const Tensor& input, const Origin& origin, const Tensor& result,
                                               Ref ref) {
  const int64_t parts = parts_of(input.dtype);
  std::map<int64_t, int64_t> element_at;
  int64_t element = 0;
  for (const int64_t cell : list_cells(input)) element_at.emplace(cell, element++);
  // Autograd spreads the gradient of a cell evenly over the elements that share it, which is not exact.
  if (std::ssize(element_at) != element) return "as_strided of overlapping elements has no one gradient";
  Origin made{origin.leaf, origin.leaf_numbers, {}};
  for (const int64_t cell : list_cells(result)) {
    if (!element_at.contains(cell)) return "as_strided reaches outside its input, where autograd promises nothing";
    for (int64_t part = 0; part < parts; ++part)
      made.numbers.push_back(origin.numbers[(element_at[cell] * parts) + part]);
  }
  origins_[ref] = std::move(made);
  return {};
}

std::string_view ViewChains::follow(const Call& call, Interpreter& reference) {
  const auto position = static_cast<int32_t>(reference.step_count());
  const auto source = is_differentiable_view(*call.op) ? origins_.find(std::get<Ref>(call.args[0])) : origins_.end();
  const auto maps = source != origins_.end() && has_index_map(*call.op) ? index_maps(call, reference) : std::nullopt;
  const Outcome& outcome = reference.step(call);
  if (outcome.status == Status::Skipped) return outcome.reason;
  if (outcome.status == Status::Refused) return "an invalid call has no gradient";
  if (source == origins_.end()) return "not a chain of views of a float32 or wider input";
  const Tensor& input = *reference.find(source->first);
  if (outcome.overflowed || outcome.dangling) return "a layout overflows or reaches past its storage";
  // The backward pass builds dense tensors and ranges of these sizes, even beside a dim of size 0.
  const auto is_large = [&](int64_t size) { return size > reference.memory().budget().elements; };
  if (std::any_of(input.sizes.begin(), input.sizes.end(), is_large)) return "over the memory budget";
  if (!has_index_map(*call.op)) {
    const Tensor& result = *reference.find({position, 0});
    if (result.numel() > reference.memory().budget().elements) return "over the memory budget";
    return follow_as_strided(input, source->second, result, {position, 0});
  }
  if (!maps) return "converts values, overflows on a dense input, or is over the memory budget";
  for (int32_t i = 0; i < outcome.result_count; ++i) {
    const IndexMap& map = (*maps)[i];
    Origin made{source->second.leaf, source->second.leaf_numbers, {}};
    for (const int64_t byte : map.sources) {
      for (int64_t part = 0; part < parts_of(reference.find({position, i})->dtype); ++part) {
        const int64_t number = source->second.numbers[(byte / itemsize(part_dtype(input.dtype))) + part];
        made.numbers.push_back(map.neg != (map.conj && part == 1) ? -number : number);
      }
    }
    origins_[{position, i}] = std::move(made);
  }
  return {};
}

std::vector<GradientProbe> ViewChains::step(const Call& call, Interpreter& reference, std::string_view& excuse) {
  const Ref first{static_cast<int32_t>(reference.step_count()), 0};
  excuse = follow(call, reference);
  const Tensor* leaf = call.op == &input_op() ? reference.find(first) : nullptr;
  if (leaf != nullptr && has_exact_gradients(leaf->dtype) && leaf->numel() <= reference.memory().budget().elements) {
    std::vector<int64_t> numbers(leaf->numel() * parts_of(leaf->dtype));
    std::iota(numbers.begin(), numbers.end(), 1);
    origins_[first] = {first, numbers.size(), numbers};
  }
  std::vector<GradientProbe> probes;
  for (auto it = origins_.lower_bound(first); it != origins_.end() && excuse.empty(); ++it) {
    const Origin& origin = it->second;
    GradientProbe& probe =
        probes.emplace_back(GradientProbe{it->first, origin.leaf, {}, std::vector<double>(origin.leaf_numbers)});
    for (const int64_t number : origin.numbers) {
      const double weight = probe.upstream.emplace_back(1 + (probe.upstream.size() % 251));
      probe.expected[std::abs(number) - 1] += number < 0 ? -weight : weight;
    }
  }
  return probes;
}

std::vector<GradientProbe> gradient_probes(const Program& program) {
  Interpreter reference;
  ViewChains chains;
  std::string_view excuse;
  std::vector<GradientProbe> probes;
  for (const Call& call : program.calls) probes = chains.step(call, reference, excuse);
  return probes;
}

}  // namespace stridefuzz
