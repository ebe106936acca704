// Fills a folder with generated inputs, for the benchmark of large corpora. Usage: write_inputs FOLDER COUNT
#include <fmt/format.h>

#include "harness/generate/mutator.h"
#include "harness/os/files.h"
#include "harness/program/encoding.h"

using namespace stridefuzz;

int main(int argc, char** argv) try {
  if (argc != 3) throw std::invalid_argument("usage: write_inputs FOLDER COUNT");
  Mutator mutator(all_callable_ops());
  for (uint64_t i = 0, count = std::stoull(argv[2]); i < count; ++i) {
    write_file_atomically(fmt::format("{}/{}", argv[1], i), encode_program(mutator.generate(i, kMaxGeneratedCalls)),
                          Durability::Disposable);
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
