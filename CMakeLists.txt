cmake_minimum_required(VERSION 3.25)
project(Gridmark VERSION 0.1.0 LANGUAGES C CXX)

option(GRIDMARK_BUILD_TESTS "Build the tests" ON)
option(GRIDMARK_UNITY "Compile the files of each room together" ON)
option(GRIDMARK_SANITIZE "Build with ASan, UBSan and coverage for libFuzzer" OFF)

include(cmake/Settings.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Cuda.cmake)
include(cmake/Helpers.cmake)

add_subdirectory(support)
add_subdirectory(definitions)
add_subdirectory(device_specs)
add_subdirectory(suites)
add_subdirectory(codegen)
add_subdirectory(runners)
add_subdirectory(results)
add_subdirectory(tuning)
add_subdirectory(experiments)
add_subdirectory(probe)
add_subdirectory(launchers)
add_subdirectory(submissions)
add_subdirectory(cli)
if(NOT GRIDMARK_SANITIZE) # Python could not load a sanitized core.
  add_subdirectory(python)
endif()

# benchmarks/history_scale.py builds this.
add_executable(history_year EXCLUDE_FROM_ALL benchmarks/history_year.cc)
target_link_libraries(history_year PRIVATE gridmark_results)

include(cmake/Install.cmake)

if(GRIDMARK_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
