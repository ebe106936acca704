find_package(Python3 REQUIRED COMPONENTS Interpreter)

# Those of the slow targets are replayed by `./run test-slow`.
add_test(NAME regressions COMMAND stridefuzz replay --target eager,autograd,meta,functionalize,fake,decomp
                                  --corpus ${CMAKE_CURRENT_BINARY_DIR}/scratch-corpus
                                  --out ${CMAKE_CURRENT_BINARY_DIR}/scratch-run)

set(test_environment STRIDEFUZZ_BIN=${CMAKE_RUNTIME_OUTPUT_DIRECTORY} STRIDEFUZZ_CXX=${CMAKE_CXX_COMPILER}
                     STRIDEFUZZ_CPACK=${CMAKE_CPACK_COMMAND} STRIDEFUZZ_TORCH_HEADERS=${TORCH_HEADERS}
                     STRIDEFUZZ_TORCH_LIBRARY=${TORCH_CPU_LIBRARY})
file(GLOB command_line_tests CONFIGURE_DEPENDS *_test.py *_slow.py)
foreach(path IN LISTS command_line_tests)
  cmake_path(GET path STEM name)
  set(configurations)
  if(name MATCHES _slow$)
    set(configurations CONFIGURATIONS slow)
  endif()
  add_test(NAME ${name} COMMAND Python3::Interpreter -B -m unittest -v --durations 6 ${name} ${configurations}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${test_environment}" COST 100)
endforeach()
set_tests_properties(releases_slow runtimes_slow PROPERTIES COST 1000 TIMEOUT 7200)
set_tests_properties(sweep_test PROPERTIES LABELS sweep RUN_SERIAL ON)
