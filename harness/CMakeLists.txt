# Each folder is a library that may use only the folders that it names and those below them, so there is no cycle.
function(add_folder name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "USES;LIBRARIES")
  stridefuzz_sources(sources tests ${name}/*.cpp)
  add_library(stridefuzz_${name} STATIC ${sources})
  set(allowed ${name})
  foreach(used IN LISTS arg_USES)
    get_target_property(below stridefuzz_${used} FOLDERS)
    list(APPEND allowed ${below})
    target_link_libraries(stridefuzz_${name} PUBLIC stridefuzz_${used})
  endforeach()
  list(REMOVE_DUPLICATES allowed)
  set_target_properties(stridefuzz_${name} PROPERTIES FOLDERS "${allowed}")
  target_include_directories(stridefuzz_${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(stridefuzz_${name} PUBLIC ${fmt_library} PRIVATE ${arg_LIBRARIES})
  stridefuzz_unite(stridefuzz_${name})
  add_custom_command(TARGET stridefuzz_${name} PRE_LINK VERBATIM
                     COMMAND ${CMAKE_COMMAND} -DFOLDER=${CMAKE_CURRENT_SOURCE_DIR}/${name} "-DALLOWED=${allowed}"
                             -P ${CMAKE_CURRENT_SOURCE_DIR}/check_includes.cmake)
  set(unit_tests ${unit_tests} ${tests} PARENT_SCOPE)
endfunction()

find_package(nlohmann_json REQUIRED)
# A wheel keeps no path of the machine that built it.
if(NOT SKBUILD)
  find_package(Python3 REQUIRED COMPONENTS Interpreter)
  set(checkout ${PROJECT_SOURCE_DIR})
endif()

# Statically, so that a wheel brings no further library into the user's process.
find_library(CAPSTONE_LIBRARY libcapstone.a REQUIRED)
add_folder(os LIBRARIES ${CAPSTONE_LIBRARY})
add_folder(program USES os)
# An executable with the property GUIDED gets the reference whose branches guide libFuzzer.
target_link_libraries(stridefuzz_program
                      INTERFACE $<LINK_ONLY:$<IF:$<BOOL:$<TARGET_PROPERTY:GUIDED>>,stridefuzz_guiding_reference,stridefuzz::reference>>)
add_folder(generate USES program)
add_folder(trace USES program)
add_folder(oracle USES generate trace LIBRARIES nlohmann_json::nlohmann_json)
add_folder(worker USES oracle LIBRARIES nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
add_folder(minimize USES oracle)
add_folder(findings USES minimize worker)
target_compile_definitions(stridefuzz_worker PRIVATE STRIDEFUZZ_PYTHON="${Python3_EXECUTABLE}")

stridefuzz_sources(plugin_sources plugin_tests libtorch/*.cpp)
include(os/embed.cmake)
file(GLOB_RECURSE embedded CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/python/stridefuzz/*.py trace/*.txt report/*.txt
                                             report/page/* libtorch/*.h worker/plugin.h)
# What the targets' files declare is read now, so that a run in libtorch needs no Python.
find_program(PYTHON_OF_THE_BUILD python3 REQUIRED)
execute_process(COMMAND ${PYTHON_OF_THE_BUILD} -B -c "import stridefuzz.declarations as d; d.print_built_in()"
                WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/python OUTPUT_VARIABLE targets COMMAND_ERROR_IS_FATAL ANY)
embed_files(stridefuzz_os "${targets}" ${embedded} ${plugin_sources})

stridefuzz_test(harness_test SOURCES ${unit_tests} LIBRARIES stridefuzz_findings)

if(NOT STRIDEFUZZ_COMMANDS)
  return()
endif()

if(STRIDEFUZZ_LIBTORCH)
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

  # python/stridefuzz/compiling.py builds the same sources for any other PyTorch.
  add_library(libtorch_plugin MODULE ${plugin_sources})
  target_include_directories(libtorch_plugin PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(libtorch_plugin PRIVATE stridefuzz_torch)
  target_compile_definitions(libtorch_plugin PRIVATE AT_PER_OPERATOR_HEADERS)
  set_target_properties(libtorch_plugin PROPERTIES PREFIX "" CXX_VISIBILITY_PRESET hidden
                                                   LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/stridefuzz)
  stridefuzz_unite(libtorch_plugin)
  install(TARGETS libtorch_plugin DESTINATION lib/stridefuzz COMPONENT tool)
  stridefuzz_test(libtorch_test SOURCES ${plugin_tests} LIBRARIES stridefuzz_worker)
endif()

find_package(CLI11 REQUIRED)
find_package(inja 3.5 REQUIRED)
add_folder(report USES findings LIBRARIES pantor::inja)
# A campaign runs libFuzzer in a fork of a job, so it takes the runtime that has no main.
execute_process(COMMAND ${CMAKE_CXX_COMPILER} --rtlib=compiler-rt -print-libgcc-file-name OUTPUT_VARIABLE libfuzzer
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
string(REPLACE libclang_rt.builtins libclang_rt.fuzzer_no_main libfuzzer "${libfuzzer}")
find_package(Threads REQUIRED)
add_folder(campaign USES report LIBRARIES ${libfuzzer} Threads::Threads)
target_link_libraries(stridefuzz_report PUBLIC nlohmann_json::nlohmann_json)
target_compile_definitions(stridefuzz_report PRIVATE STRIDEFUZZ_SOURCE_DIR="${checkout}"
                                             PUBLIC STRIDEFUZZ_VERSION="${PROJECT_VERSION}")

add_library(guard_pages MODULE guards/guard_pages.cpp os/guard_pages.cpp)
target_include_directories(guard_pages PRIVATE ${PROJECT_SOURCE_DIR})
set_target_properties(guard_pages PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
install(TARGETS guard_pages DESTINATION bin COMPONENT tool)

add_executable(stridefuzz cli/main.cpp cli/listings.cpp)
set_target_properties(stridefuzz PROPERTIES GUIDED ON)
# A libtorch or a library that is built with -fsanitize=fuzzer-no-link calls these.
target_link_options(stridefuzz PRIVATE "LINKER:--export-dynamic-symbol=__san*")
target_link_libraries(stridefuzz PRIVATE stridefuzz_campaign CLI11::CLI11)
stridefuzz_unite(stridefuzz)
add_dependencies(stridefuzz fuzz_programs guard_pages)
if(STRIDEFUZZ_LIBTORCH)
  add_dependencies(stridefuzz libtorch_plugin)
endif()

configure_file(../python/stridefuzz_dask.py ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/stridefuzz-dask COPYONLY)
install(TARGETS stridefuzz COMPONENT tool)
install(PROGRAMS ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/stridefuzz-dask TYPE BIN COMPONENT tool)
install(FILES ../python/stridefuzz_dask.py DESTINATION share/stridefuzz COMPONENT tool)
install(DIRECTORY ../corpus/regressions ../corpus/seeds DESTINATION share/stridefuzz COMPONENT tool PATTERN new EXCLUDE)
