// Fuzzes a target against the reference. `stridefuzz fuzz` drives it; it also runs alone with libFuzzer's flags.
#include "harness/campaign/fuzzer.h"

namespace {

[[gnu::used, gnu::section("__libfuzzer_extra_counters")]] alignas(64) uint8_t counters[stridefuzz::kGuidanceCounters];
stridefuzz::Fuzzer* fuzzer = nullptr;

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  fuzzer = stridefuzz::Fuzzer::start(counters);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) { return fuzzer->test({data, size}); }

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size, unsigned seed) {
  return fuzzer->mutator().mutate({data, size}, {data, max_size}, seed);
}

extern "C" size_t LLVMFuzzerCustomCrossOver(const uint8_t* first, size_t first_size, const uint8_t* second,
                                            size_t second_size, uint8_t* out, size_t max_size, unsigned seed) {
  return fuzzer->mutator().cross({first, first_size}, {second, second_size}, {out, max_size}, seed);
}
