// Fuzzes the reference against its own laws. Needs no libtorch.
#include <fmt/format.h>

#include "harness/generate/fuzz_callbacks.h"
#include "harness/generate/sample.h"
#include "harness/program/printer.h"
#include "reference/laws/laws.h"

using namespace stridefuzz;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static Interpreter reference(Budget::small());
  Program program;
  if (!read_input({data, size}, program)) return -1;
  if (has_unruled_op(program)) return -1;
  if (const auto broken = broken_law(program, reference)) {
    fmt::print(stderr, "{}\n{}\n", print_program(program), *broken);
    std::abort();
  }
  return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size, unsigned seed) {
  static InputMutator mutator(all_callable_ops(), /*blind=*/false);
  return mutator.mutate({data, size}, {data, max_size}, seed);
}
