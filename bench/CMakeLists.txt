add_executable(bare_libtorch bare_libtorch.cpp)
target_link_libraries(bare_libtorch PRIVATE stridefuzz_campaign)

add_executable(spoilt_results spoilt_results.cpp)
target_link_libraries(spoilt_results PRIVATE stridefuzz_campaign)

add_executable(write_inputs write_inputs.cpp)
target_link_libraries(write_inputs PRIVATE stridefuzz_generate)

add_library(planted_faults MODULE faults/misdeeds.cpp faults/planting.cpp faults/table.cpp)
target_include_directories(planted_faults PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(planted_faults PRIVATE stridefuzz_torch)
target_compile_options(planted_faults PRIVATE -O1)
stridefuzz_unite(planted_faults)

foreach(toy toy_device toy_accelerator)
  add_library(${toy} MODULE ${toy}.cpp)
  target_link_libraries(${toy} PRIVATE stridefuzz_torch)
  target_compile_options(${toy} PRIVATE -O0)
endforeach()

add_library(custom_ops MODULE custom_ops/ops.cpp)
target_link_libraries(custom_ops PRIVATE stridefuzz_torch)
target_compile_options(custom_ops PRIVATE -O0)

add_library(nested_faults MODULE custom_ops/nested.cpp)
target_link_libraries(nested_faults PRIVATE stridefuzz_torch)
target_compile_options(nested_faults PRIVATE -O0)

add_library(watch_blocks MODULE watch_blocks.cpp)
target_link_libraries(watch_blocks PRIVATE stridefuzz_os)
set_target_properties(stridefuzz_os PROPERTIES POSITION_INDEPENDENT_CODE ON)

set_target_properties(planted_faults toy_device toy_accelerator custom_ops nested_faults watch_blocks
                      PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
