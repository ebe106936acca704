# Fails if a file in FOLDER includes a header from a folder of the harness that is not in ALLOWED.
cmake_minimum_required(VERSION 3.25)
file(GLOB files ${FOLDER}/*.cpp ${FOLDER}/*.h)
list(FILTER files EXCLUDE REGEX "_test\\.cpp$") # tests are no part of the library
foreach(path IN LISTS files)
  file(STRINGS ${path} lines REGEX "^#include \"harness/")
  foreach(line IN LISTS lines)
    string(REGEX REPLACE "^#include \"harness/([^/]+)/.*" "\\1" used "${line}")
    if(NOT used IN_LIST ALLOWED)
      message(SEND_ERROR "${path} includes harness/${used}, which its folder does not use in harness/CMakeLists.txt")
    endif()
  endforeach()
endforeach()
