function(add_fuzzer name)
  add_executable(${name} ${name}.cpp)
  target_link_libraries(${name} PRIVATE ${ARGN} stridefuzz_guiding_reference)
  target_link_options(${name} PRIVATE -fsanitize=fuzzer)
endfunction()

add_fuzzer(fuzz_laws stridefuzz_programs)

# The parser's own branches guide this one, so it is compiled once more.
add_fuzzer(fuzz_parser fmt::fmt)
foreach(part binding lexer literal parser printer spelling)
  target_sources(fuzz_parser PRIVATE ../harness/cases/${part}.cpp)
endforeach()
target_compile_options(fuzz_parser PRIVATE -fsanitize=fuzzer-no-link)

if(STRIDEFUZZ_LIBTORCH)
  add_fuzzer(fuzz_programs stridefuzz_harness)
endif()

add_executable(sweep_laws sweep_laws.cpp)
target_link_libraries(sweep_laws PRIVATE stridefuzz_programs stridefuzz::reference)
