include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

stridefuzz_sources(core_sources core_tests *.cpp model/*.cpp program/*.cpp laws/*.cpp)
stridefuzz_sources(rule_sources rule_tests ops/*.cpp)

function(add_reference_library name type)
  add_library(${name} ${type} ${ARGN})
  target_include_directories(${name} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>
                                            $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}/stridefuzz>)
  target_compile_features(${name} PUBLIC cxx_std_20)
  set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_compile_options(${name} PRIVATE -fno-semantic-interposition)
  stridefuzz_unite(${name})
endfunction()

add_reference_library(stridefuzz_core OBJECT ${core_sources})
add_reference_library(stridefuzz_reference STATIC ${rule_sources} $<TARGET_OBJECTS:stridefuzz_core>)
add_library(stridefuzz::reference ALIAS stridefuzz_reference)
set_target_properties(stridefuzz_reference PROPERTIES EXPORT_NAME reference)

if(STRIDEFUZZ_HARNESS)
  # For the fuzzers: libFuzzer is guided by the branches of the rules. Tracing comparisons would only cost time.
  # It wants a table of addresses from every instrumented module or none, and an instrumented libtorch brings one.
  add_reference_library(stridefuzz_guiding_reference STATIC ${rule_sources} $<TARGET_OBJECTS:stridefuzz_core>)
  target_compile_options(stridefuzz_guiding_reference PRIVATE -fsanitize-coverage=inline-8bit-counters,pc-table)
endif()

stridefuzz_test(reference_test SOURCES ${core_tests} ${rule_tests} LIBRARIES stridefuzz::reference)
if(STRIDEFUZZ_TESTS)
  add_test(NAME installed_example
           COMMAND ${CMAKE_COMMAND} -DBUILD=${PROJECT_BINARY_DIR} -DGENERATOR=${CMAKE_GENERATOR}
                   -DCOMPILER=${CMAKE_CXX_COMPILER} -DFLAGS=${CMAKE_CXX_FLAGS_RELEASE}
                   -DFETCH=${STRIDEFUZZ_LIBTORCH} -P
                   ${CMAKE_CURRENT_SOURCE_DIR}/example/check.cmake)
endif()

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/stridefuzz)
write_basic_package_version_file(stridefuzzConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(TARGETS stridefuzz_reference EXPORT stridefuzz ARCHIVE COMPONENT reference)
install(EXPORT stridefuzz NAMESPACE stridefuzz:: FILE stridefuzzConfig.cmake DESTINATION ${package_folder}
        COMPONENT reference)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/stridefuzzConfigVersion.cmake DESTINATION ${package_folder}
        COMPONENT reference)
install(DIRECTORY ./ DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/stridefuzz/reference COMPONENT reference
        FILES_MATCHING PATTERN "*.h" PATTERN "*_test.h" EXCLUDE PATTERN example EXCLUDE)
