# The programs for other distributions, in build/portable/bin. scripts/package builds them.
#
# They have the objects of the usual ones, linked statically with all but glibc and libgcc_s, and
# against glibc 2.28. An object named here takes the place of an archive's with the same symbols.

set(processor "${CMAKE_SYSTEM_PROCESSOR}")
set(old_root "${PROJECT_SOURCE_DIR}/.deps/glibc-${processor}/${processor}-conda-linux-gnu/sysroot")

# That root has no GCC. Its libgcc is shared, since the static one needs glibc 2.35.
list(GET CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES 0 gcc_folder)
find_file(GRIDMARK_LIBGCC libgcc_s.so.1 PATHS ${CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES} REQUIRED
  NO_CMAKE_FIND_ROOT_PATH NO_DEFAULT_PATH)
file(COPY "${GRIDMARK_LIBGCC}" DESTINATION libgcc)

add_library(newer_glibc OBJECT EXCLUDE_FROM_ALL newer_glibc.cc)

function(link_portably target usual)
  get_target_property(libraries ${usual} LINK_LIBRARIES)
  target_link_libraries(${target} PRIVATE ${libraries} newer_glibc -lpthread -ldl -lrt)
  target_link_options(${target} PRIVATE -s -static-libstdc++ "LINKER:--allow-shlib-undefined"
    "--sysroot=${old_root}" "--gcc-install-dir=${gcc_folder}" "-L${CMAKE_CURRENT_BINARY_DIR}/libgcc")
  set_target_properties(${target} PROPERTIES LINKER_LANGUAGE CXX SKIP_BUILD_RPATH ON)
endfunction()

add_library(portable_tracer MODULE EXCLUDE_FROM_ALL $<TARGET_OBJECTS:gridmark_tracer>)
link_portably(portable_tracer gridmark_tracer)
get_target_property(options gridmark_tracer LINK_OPTIONS)
list(REMOVE_ITEM options -static-libgcc)
target_link_options(portable_tracer PRIVATE ${options} "LINKER:-z,defs")

set(tracer "${CMAKE_CURRENT_BINARY_DIR}/libportable_tracer.so")
add_library(portable_parts OBJECT EXCLUDE_FROM_ALL
  ../runners/trace/tracer_bytes.cc ../support/build_paths.cc)
target_include_directories(portable_parts PRIVATE "${PROJECT_SOURCE_DIR}")
target_compile_definitions(portable_parts PRIVATE GRIDMARK_TRACER_FILE="${tracer}"
  GRIDMARK_CUDA_ROOT="/nonexistent" GRIDMARK_CUDA_TOOLS="/nonexistent")
set_source_files_properties(../runners/trace/tracer_bytes.cc PROPERTIES OBJECT_DEPENDS "${tracer}")

function(add_portable_program usual)
  add_executable(portable_${usual} EXCLUDE_FROM_ALL $<TARGET_OBJECTS:${usual}>)
  link_portably(portable_${usual} ${usual})
  target_link_libraries(portable_${usual} PRIVATE portable_parts)
  set_target_properties(portable_${usual} PROPERTIES
    OUTPUT_NAME ${usual} RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/portable/bin")
endfunction()

add_portable_program(gridmark-run)
if(GRIDMARK_RUNNER_ONLY)
  return()
endif()

add_executable(print_onnx_schema EXCLUDE_FROM_ALL print_onnx_schema.cc)
target_include_directories(print_onnx_schema PRIVATE "${PROJECT_SOURCE_DIR}")
target_link_libraries(print_onnx_schema PRIVATE gridmark_onnx_schema)
set_target_properties(print_onnx_schema PROPERTIES RUNTIME_OUTPUT_DIRECTORY .)
add_custom_command(OUTPUT onnx/onnx-ml.pb.cc
  COMMAND print_onnx_schema > onnx.descriptors
  COMMAND protoc --descriptor_set_in=onnx.descriptors --cpp_out=. onnx/onnx-ml.proto
  DEPENDS print_onnx_schema)
add_library(onnx_classes OBJECT EXCLUDE_FROM_ALL onnx/onnx-ml.pb.cc)
target_include_directories(onnx_classes PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
target_compile_options(onnx_classes PRIVATE -w -O1)

find_library(GRIDMARK_STATIC_PROTOBUF libprotobuf.a REQUIRED)
file(GLOB llvm_archives "${GRIDMARK_LLVM_ROOT}/lib/libMLIR*.a" "${GRIDMARK_LLVM_ROOT}/lib/libLLVM*.a")
# MLIR's own tests define some names anew.
list(FILTER llvm_archives EXCLUDE REGEX "Test[A-Za-z]*\\.a$")
add_portable_program(gridmark)
set_target_properties(portable_gridmark PROPERTIES GRIDMARK_LINKS_ARCHIVES ON)
target_link_libraries(portable_gridmark PRIVATE
  onnx_classes "${GRIDMARK_STATIC_PROTOBUF}" ${llvm_archives})
target_sources(portable_gridmark PRIVATE no_polly.cc)
