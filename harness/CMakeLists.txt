# These libraries do not name the reference: each executable picks the plain one or the one that guides libFuzzer.
function(add_harness_library name)
  add_library(${name} STATIC ${ARGN})
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(${name} PUBLIC fmt::fmt)
  stridefuzz_unite(${name})
endfunction()

# Reading, writing and making programs: no libtorch.
stridefuzz_sources(sources tests cases/*.cpp generate/*.cpp system/*.cpp)
add_harness_library(stridefuzz_programs ${sources})
include(system/embed.cmake)
file(GLOB_RECURSE embedded CONFIGURE_DEPENDS python/*.py report/page/*)
list(FILTER embedded EXCLUDE REGEX "_test\\.py$")
embed_files(stridefuzz_programs ${embedded})
stridefuzz_test(programs_test SOURCES ${tests} LIBRARIES stridefuzz_programs stridefuzz::reference)

if(NOT STRIDEFUZZ_LIBTORCH)
  return()
endif()

find_package(Python3 REQUIRED COMPONENTS Interpreter)
find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

# Only the CPU library is linked; one given with --load brings what else it needs. find_package(Torch) would ask for a
# CUDA toolkit with PyPI's builds. CMAKE_PREFIX_PATH may name a conda environment, the torch package's folder, or
# torch.utils.cmake_prefix_path.
find_path(TORCH_HEADERS ATen/ATen.h PATH_SUFFIXES ../../include REQUIRED)
find_library(TORCH_CPU_LIBRARY torch_cpu PATH_SUFFIXES ../../lib REQUIRED)
find_library(TORCH_C10_LIBRARY c10 PATH_SUFFIXES ../../lib REQUIRED)
add_library(stridefuzz_torch INTERFACE)
target_link_libraries(stridefuzz_torch INTERFACE ${TORCH_CPU_LIBRARY} ${TORCH_C10_LIBRARY})
# Not as SYSTEM: a conda compiler would look in its own environment first, which may hold another PyTorch.
target_include_directories(stridefuzz_torch INTERFACE ${TORCH_HEADERS} ${TORCH_HEADERS}/torch/csrc/api/include)
target_compile_options(stridefuzz_torch INTERFACE --system-header-prefix=ATen/ --system-header-prefix=c10/
                                                  --system-header-prefix=torch/)

stridefuzz_sources(sources libtorch_tests targets/libtorch/*.cpp)
add_library(stridefuzz_libtorch STATIC ${sources})
target_include_directories(stridefuzz_libtorch PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(stridefuzz_libtorch PRIVATE stridefuzz_torch ${CMAKE_DL_LIBS})
stridefuzz_unite(stridefuzz_libtorch)

stridefuzz_sources(sources tests campaign/*.cpp compare/*.cpp explain/*.cpp identify/*.cpp minimize/*.cpp report/*.cpp save/*.cpp
                   supervise/*.cpp targets/*.cpp targets/python/*.cpp)
add_harness_library(stridefuzz_harness ${sources})
target_link_libraries(stridefuzz_harness PUBLIC stridefuzz_programs PRIVATE stridefuzz_libtorch
                                                                            nlohmann_json::nlohmann_json)
target_compile_definitions(stridefuzz_harness PRIVATE STRIDEFUZZ_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
                                                      STRIDEFUZZ_PYTHON="${Python3_EXECUTABLE}")
target_compile_definitions(stridefuzz_harness PUBLIC STRIDEFUZZ_VERSION="${PROJECT_VERSION}")
stridefuzz_test(harness_test SOURCES ${tests} ${libtorch_tests} LIBRARIES stridefuzz_harness stridefuzz::reference)

add_executable(stridefuzz cli/main.cpp cli/listings.cpp cli/coverage_hooks.cpp)
target_link_options(stridefuzz PRIVATE "LINKER:--export-dynamic-symbol=__san*")
target_link_libraries(stridefuzz PRIVATE stridefuzz_harness stridefuzz::reference CLI11::CLI11 nlohmann_json::nlohmann_json)
target_compile_options(stridefuzz PRIVATE -O0) # CLI11 takes long to optimize, and nothing here is hot
stridefuzz_unite(stridefuzz)
add_dependencies(stridefuzz fuzz_programs)

configure_file(launcher/stridefuzz_dask.py ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/stridefuzz-dask COPYONLY)
install(TARGETS stridefuzz COMPONENT tool)
install(PROGRAMS ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/stridefuzz-dask TYPE BIN COMPONENT tool)
install(FILES launcher/stridefuzz_dask.py DESTINATION share/stridefuzz COMPONENT tool)
install(DIRECTORY ../corpus/regressions DESTINATION share/stridefuzz COMPONENT tool PATTERN new EXCLUDE)

if(STRIDEFUZZ_TESTS)
  add_executable(bare_libtorch bench/bare_libtorch.cpp)
  target_link_libraries(bare_libtorch PRIVATE stridefuzz_harness stridefuzz::reference)

  add_executable(write_inputs bench/write_inputs.cpp)
  target_link_libraries(write_inputs PRIVATE stridefuzz_programs stridefuzz::reference)

  add_library(planted_faults MODULE bench/faults/misdeeds.cpp bench/faults/planting.cpp bench/faults/table.cpp)
  target_include_directories(planted_faults PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(planted_faults PRIVATE stridefuzz_torch)
  target_compile_options(planted_faults PRIVATE -O1)
  stridefuzz_unite(planted_faults)
  set_target_properties(planted_faults PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})

  add_library(toy_device MODULE bench/toy_device.cpp)
  target_link_libraries(toy_device PRIVATE stridefuzz_torch)
  target_compile_options(toy_device PRIVATE -O0)
  set_target_properties(toy_device PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})

  # Those of the slow targets are replayed by `./run test-slow`.
  add_test(NAME regressions COMMAND stridefuzz replay --target eager,autograd,meta,functionalize,fake,decomp --corpus ${CMAKE_CURRENT_BINARY_DIR}/scratch-corpus
                                    --out ${CMAKE_CURRENT_BINARY_DIR}/scratch-run)

  set(test_environment STRIDEFUZZ_BIN=${CMAKE_RUNTIME_OUTPUT_DIRECTORY} STRIDEFUZZ_CXX=${CMAKE_CXX_COMPILER}
                       STRIDEFUZZ_CPACK=${CMAKE_CPACK_COMMAND} STRIDEFUZZ_TORCH_HEADERS=${TORCH_HEADERS}
                       STRIDEFUZZ_TORCH_LIBRARY=${TORCH_CPU_LIBRARY})
  file(GLOB command_line_tests CONFIGURE_DEPENDS cli/*_test.py)
  foreach(path IN LISTS command_line_tests)
    cmake_path(GET path STEM name)
    add_test(NAME ${name} COMMAND Python3::Interpreter -B -m unittest -v ${name}
             WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/cli)
    set_tests_properties(${name} PROPERTIES ENVIRONMENT "${test_environment}" COST 100)
  endforeach()
  set_tests_properties(sweep_test PROPERTIES LABELS sweep RUN_SERIAL ON)
endif()
