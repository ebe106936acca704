cmake_minimum_required(VERSION 3.25)
project(stridefuzz VERSION 0.1.0 LANGUAGES CXX)

option(STRIDEFUZZ_HARNESS "Build the harness and the fuzzers, which need clang and fmt" ${PROJECT_IS_TOP_LEVEL})
option(STRIDEFUZZ_LIBTORCH "Build the parts of the harness that need libtorch" ON)
option(STRIDEFUZZ_TESTS "Build the tests and the benchmarks" ${PROJECT_IS_TOP_LEVEL})

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON) # an installed stridefuzz goes on using the libtorch that it was built with
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)

if(STRIDEFUZZ_TESTS)
  find_package(GTest REQUIRED)
  include(GoogleTest)
  enable_testing()
endif()

# Parsing the standard headers again for each file would double the time of a build.
function(stridefuzz_precompile target)
  target_precompile_headers(${target} PRIVATE <algorithm> <array> <deque> <functional> <memory> <optional> <span>
                            <string> <variant> <vector> ${ARGN})
endfunction()

# Splits the sources that match the patterns into those of the product and those of its tests.
function(stridefuzz_sources product tests)
  file(GLOB found CONFIGURE_DEPENDS ${ARGN})
  set(testing ${found})
  list(FILTER testing INCLUDE REGEX "_test\\.cpp$")
  list(FILTER found EXCLUDE REGEX "_test\\.cpp$")
  set(${product} ${found} PARENT_SCOPE)
  set(${tests} ${testing} PARENT_SCOPE)
endfunction()

function(stridefuzz_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  if(STRIDEFUZZ_TESTS AND arg_SOURCES)
    add_executable(${name} ${arg_SOURCES})
    target_link_libraries(${name} PRIVATE ${arg_LIBRARIES} GTest::gtest_main)
    target_compile_options(${name} PRIVATE -O0)
    stridefuzz_precompile(${name} <gtest/gtest.h>)
    gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)
  endif()
endfunction()

add_subdirectory(reference)
if(STRIDEFUZZ_HARNESS)
  find_package(fmt 9 REQUIRED)
  add_subdirectory(harness)
  add_subdirectory(fuzzers)
endif()

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  include(CPack)
endif()
