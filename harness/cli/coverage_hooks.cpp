// A libtorch or a --load library that is built with -fsanitize=fuzzer-no-link calls these. In the fuzzing jobs
// libFuzzer provides them, and is guided by them; here they have nothing to do.
#include <cstdint>

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" {

thread_local uintptr_t __sancov_lowest_stack = 0;

void __sanitizer_cov_8bit_counters_init() {}
void __sanitizer_cov_pcs_init() {}
void __sanitizer_cov_trace_pc_indir() {}
void __sanitizer_cov_trace_switch() {}
void __sanitizer_cov_trace_cmp1() {}
void __sanitizer_cov_trace_cmp2() {}
void __sanitizer_cov_trace_cmp4() {}
void __sanitizer_cov_trace_cmp8() {}
void __sanitizer_cov_trace_const_cmp1() {}
void __sanitizer_cov_trace_const_cmp2() {}
void __sanitizer_cov_trace_const_cmp4() {}
void __sanitizer_cov_trace_const_cmp8() {}
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
