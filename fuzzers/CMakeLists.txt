function(add_fuzzer name)
  add_executable(${name} ${name}.cpp)
  target_link_libraries(${name} PRIVATE ${ARGN})
  set_target_properties(${name} PROPERTIES GUIDED ON)
  target_link_options(${name} PRIVATE -fsanitize=fuzzer)
endfunction()

add_fuzzer(fuzz_laws stridefuzz_generate)

# The parser's own branches guide this one, so it is compiled once more.
add_fuzzer(fuzz_parser fmt::fmt stridefuzz_guiding_reference)
foreach(part binding lexer literal op_table parser printer schema spelling usage)
  target_sources(fuzz_parser PRIVATE ../harness/program/${part}.cpp)
endforeach()
target_compile_options(fuzz_parser PRIVATE -fsanitize=fuzzer-no-link)
stridefuzz_unite(fuzz_parser)

if(STRIDEFUZZ_COMMANDS)
  add_fuzzer(fuzz_programs stridefuzz_campaign)
  install(TARGETS fuzz_programs COMPONENT tool)
endif()

add_executable(sweep_laws sweep_laws.cpp)
target_link_libraries(sweep_laws PRIVATE stridefuzz_generate)

if(STRIDEFUZZ_TESTS)
  foreach(fuzzer fuzz_laws fuzz_parser)
    # libFuzzer writes to the first folder, so that one is a scratch folder.
    file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${fuzzer}_inputs)
    add_test(NAME ${fuzzer} COMMAND ${fuzzer} -seed=1 -runs=20000 -verbosity=0 ${fuzzer}_inputs
                                    ${PROJECT_SOURCE_DIR}/corpus/seeds ${PROJECT_SOURCE_DIR}/corpus/regressions)
  endforeach()
  foreach(shard 1 2)
    add_test(NAME laws_over_quick_scope_${shard} COMMAND sweep_laws quick ${shard} 2)
    set_tests_properties(laws_over_quick_scope_${shard} PROPERTIES LABELS sweep COST 200)
  endforeach()
endif()
