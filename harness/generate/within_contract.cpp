#include "harness/generate/within_contract.h"

#include <fmt/format.h>

#include "harness/program/op_table.h"

namespace stridefuzz {
namespace {

int64_t other_size(int64_t size, Random& random) {
  enum Way : uint8_t { Small, Vectors, Blocks, Multiple };
  switch (random.weighted({36, 26, 26, 12})) {
    case Small: return random.one_of({0, 1, 1, 2, 3, 4, 5, 7});
    case Vectors: return (int64_t{8} << random.pick(4)) + random.between(-1, 1);
    // A bug at the edge of one block mostly shows in any longer row too, so long rows are as likely as short ones.
    case Blocks: return (int64_t{128} << random.one_of({0, 1, 2, 3, 4, 5, 5})) + random.one_of({-1, 0, 1, 1, 3, 37});
    default: return size * random.between(2, 3);
  }
}

void vary_argument(Sample& sample, Random& random) {
  const auto position = static_cast<size_t>(random.pick(std::ssize(sample.call.args)));
  const std::string_view name = sample.call.op->params[position].name;
  const int64_t rank = sample.tensors.front().dim();
  Arg& arg = sample.call.args[position];
  if (auto* flag = std::get_if<bool>(&arg)) *flag = !*flag;
  if (auto* number = std::get_if<Scalar>(&arg); number != nullptr && number->category == Category::Floating)
    *number = Scalar::of_float(random.one_of({0.0, 0.5, 1.0, 2.0}));
  if (auto* dim = std::get_if<int64_t>(&arg); dim != nullptr && rank > 0 && (name == "dim" || name == "axis"))
    *dim = random.pick(rank) - (*dim < 0 ? rank : 0);
}

}  // namespace

bool is_free_size(const Op& op, int64_t size) { return !schema_of(op).has_tag(fmt::format("{}{}", kKeepsSize, size)); }

Sample varied_within_contract(Sample sample, Random& random) {
  constexpr int64_t kMostElements = 40000;
  const Op& op = *sample.call.op;
  const Ints sizes = sizes_of(sample);
  const int64_t most = std::max(kMostElements, 3 * sample.most_elements());
  if (random.percent(30)) vary_argument(sample, random);
  const int64_t count = std::min(random.weighted({15, 55, 30}), length_of(sizes));
  for (const int64_t place : random.distinct(count, length_of(sizes))) {
    const int64_t size = sizes[place];
    // In a later operand, a size of 1 is mostly that of a scale or of a broadcast.
    if (!is_free_size(op, size) || (size == 1 && !sample.tensors.front().sizes.contains(1))) continue;
    int64_t to = other_size(size, random);
    const std::optional<double> longest = schema_of(op).number_in_tag(fmt::format("{}{}:", kLongest, size));
    if (longest && static_cast<double>(to) > *longest) to = random.between(1, static_cast<int64_t>(*longest));
    // It would then change together with the other one, which may have to stay.
    if (!is_free_size(op, to)) continue;
    Sample changed = with_size(sample, size, to, size >= kLeastSizeInArguments);
    // The other sizes give way to a long one, though the op may insist on them.
    for (const int64_t other : sizes) {
      if (changed.most_elements() > most && other != to && other > 2 && is_free_size(op, other))
        changed = with_size(std::move(changed), other, 2, other >= kLeastSizeInArguments);
    }
    if (changed.most_elements() <= most) sample = std::move(changed);
    if (sizes.contains(to)) break;
  }
  return sample;
}

}  // namespace stridefuzz
