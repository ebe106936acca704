add_executable(bare_libtorch bare_libtorch.cpp)
target_link_libraries(bare_libtorch PRIVATE stridefuzz_campaign)

add_executable(spoilt_results spoilt_results.cpp)
target_link_libraries(spoilt_results PRIVATE stridefuzz_campaign)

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

set_target_properties(planted_faults toy_device toy_accelerator custom_ops nested_faults
                      PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
