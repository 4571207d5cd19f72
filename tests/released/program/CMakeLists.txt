cmake_minimum_required(VERSION 3.25)
project(Released CXX)

find_package(Gridmark 0.1 REQUIRED)
add_executable(program program.cc)
# test_install.py writes a release's headers.inc and declarations.inc there.
target_include_directories(program PRIVATE "${PROJECT_BINARY_DIR}")
target_link_libraries(program PRIVATE Gridmark::definitions Gridmark::suites Gridmark::results)
target_compile_options(program PRIVATE -Werror=reorder-init-list)
