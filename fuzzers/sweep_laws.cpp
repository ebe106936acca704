// Holds the reference to its own laws over the whole scope of a sweep. Needs no libtorch.
// Usage: sweep_laws quick|full [SHARD SHARDS]
#include <fmt/format.h>

#include "harness/generate/mutator.h"
#include "harness/generate/scope.h"
#include "harness/program/printer.h"
#include "reference/laws/laws.h"

using namespace stridefuzz;

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  const size_t shard = words.size() == 3 ? std::stoul(words[1]) : 1;
  const size_t shards = words.size() == 3 ? std::stoul(words[2]) : 1;
  if ((words.size() != 1 && words.size() != 3) || (words[0] != "quick" && words[0] != "full") || shard < 1 ||
      shard > shards) {
    throw std::invalid_argument("usage: sweep_laws quick|full [SHARD SHARDS]");
  }
  const OpPool ops = all_callable_ops();
  Interpreter reference(Budget::small());
  int64_t programs = 0;
  const auto holds = [&](const Program& program) {
    ++programs;
    const std::optional<std::string> broken = broken_law(program, reference);
    if (broken) fmt::print("{}\n{}\n", print_program(program), *broken);
    return !broken;
  };
  for (size_t i = shard - 1; i < ops.size(); i += shards) {
    for (const Block& block :
         plan_scope(*ops[i], calls_per_op(words[0] == "full" ? SweepScope::Full : SweepScope::Quick))) {
      if (!enumerate(*ops[i], block, holds)) return 1;
    }
  }
  fmt::print("the laws hold on {} programs\n", programs);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
