# Finds the parts of CUDA that the build needs: headers and ptxas. Nothing is linked; the driver,
# CUPTI and cuBLAS are opened at run time.

if(NOT GRIDMARK_CUDA_ROOT)
  execute_process(
    COMMAND "${PROJECT_SOURCE_DIR}/scripts/find-cuda"
    OUTPUT_VARIABLE found OUTPUT_STRIP_TRAILING_WHITESPACE)
  if(NOT found)
    message(FATAL_ERROR "CUDA's headers and ptxas were not found. Run scripts/setup to get them.")
  endif()
  set(GRIDMARK_CUDA_ROOT "${found}" CACHE PATH "Folder with bin/ptxas and include/cuda.h" FORCE)
endif()

add_library(gridmark_cuda_headers INTERFACE)
target_include_directories(gridmark_cuda_headers SYSTEM INTERFACE
  "${GRIDMARK_CUDA_ROOT}/include" "${GRIDMARK_CUDA_ROOT}/extras/CUPTI/include")

# Where scripts/setup puts nvdisasm and cuobjdump.
set(GRIDMARK_CUDA_TOOLS "${PROJECT_SOURCE_DIR}/.deps/disassemblers/nvidia/cu13/bin")
