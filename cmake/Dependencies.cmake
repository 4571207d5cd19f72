# Libraries that both programs use. They are linked statically, because gridmark-run travels to
# hosts that have only libc and libstdc++.

find_package(Threads REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)

# Debian's CMake package for Abseil names only the shared libraries. LLD resolves archives in any
# order and takes only what is used.
find_library(GRIDMARK_ABSL_STATUS libabsl_status.a REQUIRED)
cmake_path(GET GRIDMARK_ABSL_STATUS PARENT_PATH absl_dir)
file(GLOB absl_archives "${absl_dir}/libabsl_*.a")
add_library(gridmark_absl INTERFACE)
target_link_libraries(gridmark_absl INTERFACE ${absl_archives} Threads::Threads)

find_library(GRIDMARK_CRYPTO libcrypto.a REQUIRED)
find_library(GRIDMARK_RE2 libre2.a REQUIRED)
find_library(GRIDMARK_MINIZIP libminizip.a REQUIRED)
find_library(GRIDMARK_ZLIB libz.a REQUIRED)
find_library(GRIDMARK_ZSTD libzstd.a REQUIRED)

# The portable gridmark has archives in place of the libraries that depend on this.
set(links_shared "$<NOT:$<BOOL:$<TARGET_PROPERTY:GRIDMARK_LINKS_ARCHIVES>>>")

# ONNX's protobuf schema. It is shared, but gridmark-run reads no model and so does not load it.
find_library(GRIDMARK_ONNX_PROTO onnx_proto REQUIRED)
find_library(GRIDMARK_PROTOBUF protobuf REQUIRED)
add_library(gridmark_onnx_schema INTERFACE)
target_link_libraries(gridmark_onnx_schema INTERFACE
  "$<${links_shared}:${GRIDMARK_ONNX_PROTO}>" "$<${links_shared}:${GRIDMARK_PROTOBUF}>")
