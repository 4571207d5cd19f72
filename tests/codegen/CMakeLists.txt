find_library(GRIDMARK_BOOST_CONTEXT boost_context REQUIRED)

gridmark_library(emulator
  SOURCES
    emulator/emulator.cc
    emulator/intrinsics.cc
    emulator/machine.cc
    emulator/matrix_units.cc
    emulator/shared_memory.cc
    emulator/synchronization.cc
    emulator/tma.cc
    emulator/wgmma.cc
  DEPS gridmark_runners "${GRIDMARK_BOOST_CONTEXT}"
  PRIVATE_DEPS gridmark_llvm)
target_compile_options(gridmark_emulator PRIVATE -O2)

gridmark_library(harness SOURCES harness.cc DEPS gridmark_codegen gridmark_emulator gridmark_testing)

gridmark_test(codegen
  SOURCES
    compile_bundle_test.cc
    diagnostics_test.cc
    emulator_test.cc
    import_test.cc
    linalg_test.cc
    math_test.cc
    matmul_test.cc
    model_test.cc
    operation_test.cc
    program_test.cc
    schedule_test.cc
    serving_test.cc
    signature_test.cc
    uneven_shapes_test.cc
  DEPS gridmark_harness)
gridmark_test(hopper SOURCES hopper_test.cc DEPS gridmark_harness)
gridmark_test(gpu_targets SOURCES gpu_targets_test.cc DEPS gridmark_harness)

# A program of its own, as it alone needs MLIR's headers.
gridmark_test(verify_graph SOURCES graph/verify_graph_test.cc DEPS gridmark_codegen gridmark_llvm)

add_subdirectory(onnx)
