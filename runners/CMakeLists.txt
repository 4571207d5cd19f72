find_path(GRIDMARK_HIP_INCLUDE hip/hip_runtime_api.h PATHS /opt/rocm/include REQUIRED)
add_library(gridmark_hip_headers INTERFACE)
target_include_directories(gridmark_hip_headers SYSTEM INTERFACE "${GRIDMARK_HIP_INCLUDE}")
target_compile_definitions(gridmark_hip_headers INTERFACE __HIP_PLATFORM_AMD__)

gridmark_library(runners
  SOURCES
    baselines/baselines.cc
    baselines/cblas.cc
    baselines/column_major_gemm.cc
    baselines/cublas.cc
    baselines/cublas_lt.cc
    baselines/cublas_types.cc
    baselines/matmul_library.cc
    baselines/pytorch.cc
    baselines/rocblas.cc
    bundle/bundle.cc
    bundle/case.cc
    bundle/changes.cc
    bundle/given_values.cc
    bundle/numpy_files.cc
    bundle/validate_program.cc
    capture/capture.cc
    case_runner.cc
    check/against_base.cc
    check/case_memory.cc
    check/challenge.cc
    check/check_case.cc
    check/checker.cc
    check/comparison.cc
    check/loaded_case.cc
    check/odd_positions.cc
    check/output_rows.cc
    check/seeded_values.cc
    check/spread.cc
    child_process.cc
    counters/amd_counters.cc
    counters/count_by_rocprof.cc
    counters/count_cases.cc
    drivers/backends.cc
    drivers/code_needs.cc
    drivers/cpu/cpu_driver.cc
    drivers/cpu/processor.cc
    drivers/cuda/cuda_api.cc
    drivers/cuda/cuda_counters.cc
    drivers/cuda/cuda_driver.cc
    drivers/cuda/cupti_timer.cc
    drivers/cuda/kernel_arguments.cc
    drivers/cuda/kernel_trace.cc
    drivers/cuda/nvml.cc
    drivers/cuda/pc_sampler.cc
    drivers/cuda/range_profiler.cc
    drivers/driver.cc
    drivers/gpu/event_timer.cc
    drivers/gpu/gpu_driver.cc
    drivers/gpu/gpu_probe.cc
    drivers/gpu/gpu_stream.cc
    drivers/hip/hip_api.cc
    drivers/hip/hip_driver.cc
    drivers/installation.cc
    drivers/iree_module.cc
    drivers/iree_reports.cc
    drivers/load_executable.cc
    drivers/shared_library.cc
    elements.cc
    interleave.cc
    python/python_outcome.cc
    python/python_process.cc
    python/python_runner.cc
    results_table.cc
    rocprof_table.cc
    run_bundle.cc
    thread_pool.cc
    timing/case_timing.cc
    timing/measure.cc
    timing/measure_by_tool.cc
    timing/profile.cc
    timing/sampler.cc
    workers/device_lock.cc
    workers/driver_fit.cc
    workers/placement.cc
    workers/retries.cc
    workers/scheduler.cc
    workers/worker.cc
  DEPS gridmark_definitions gridmark_device_specs
  PRIVATE_DEPS gridmark_cuda_headers gridmark_hip_headers ${CMAKE_DL_LIBS}
    "${GRIDMARK_RE2}" "${GRIDMARK_MINIZIP}" "${GRIDMARK_ZLIB}")
gridmark_embed(gridmark_runners CaptureHookFiles runners/capture/hook_files.h
  gridmark_capture/__init__.py
  gridmark_capture/dataflow.py
  gridmark_capture/hooks.py
  gridmark_capture/recorder.py
  gridmark_capture/source.py
  gridmark_capture/tensors.py
  sitecustomize.py)
# A seed gives the same values on hosts with and without fused multiply-add.
set_source_files_properties(check/seeded_values.cc PROPERTIES COMPILE_OPTIONS -ffp-contract=off)
if(GRIDMARK_SANITIZE)
  # ApiCall takes each vendor's enumerations for the integers that they are.
  target_compile_options(gridmark_runners PRIVATE -fno-sanitize=function)
endif()

add_subdirectory(trace)
