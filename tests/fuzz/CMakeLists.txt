# libFuzzer targets, which scripts/sanitize builds and runs. Only the preset `sanitize` gives them
# coverage.
function(gridmark_fuzzer name)
  add_executable(${name}_fuzzer EXCLUDE_FROM_ALL ${name}_fuzzer.cc)
  target_link_libraries(${name}_fuzzer PRIVATE ${ARGN})
  target_link_options(${name}_fuzzer PRIVATE -fsanitize=fuzzer)
  set_target_properties(${name}_fuzzer PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
endfunction()

gridmark_fuzzer(arrays gridmark_runners)
gridmark_fuzzer(code gridmark_codegen_binary gridmark_trace)
gridmark_fuzzer(declarations gridmark_suites)
gridmark_fuzzer(foreign gridmark_results)
gridmark_fuzzer(manifest gridmark_runners)
gridmark_fuzzer(onnx gridmark_codegen gridmark_llvm)
gridmark_fuzzer(records gridmark_definitions)
gridmark_fuzzer(shapes gridmark_suites)
gridmark_fuzzer(tables gridmark_results gridmark_trace)
gridmark_fuzzer(task gridmark_tasks)
