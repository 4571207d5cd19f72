# The shared libMLIR and libLLVM link in under a second, where the archives take many.
add_library(gridmark_llvm INTERFACE)
target_include_directories(gridmark_llvm SYSTEM INTERFACE "${GRIDMARK_LLVM_ROOT}/include")
foreach(name lldELF lldCommon MLIR LLVM)
  find_library(GRIDMARK_${name} ${name} PATHS "${GRIDMARK_LLVM_ROOT}/lib" NO_DEFAULT_PATH REQUIRED)
endforeach()
target_link_libraries(gridmark_llvm INTERFACE "${GRIDMARK_lldELF}" "${GRIDMARK_lldCommon}"
  "$<${links_shared}:${GRIDMARK_MLIR}>" "$<${links_shared}:${GRIDMARK_LLVM}>")
target_link_libraries(gridmark_llvm INTERFACE "${GRIDMARK_ZLIB}" "${GRIDMARK_ZSTD}")

# The part that is written against MLIR. Most of its time is spent inside MLIR and LLVM, so
# optimising it further would only slow the build.
gridmark_library(codegen_mlir
  SOURCES
    amd/amd_matrix_math.cc
    amd/amd_vendor.cc
    compilers/build_program.cc
    compilers/builtin_compiler.cc
    compilers/describe_work.cc
    compilers/external/exchange_mlir.cc
    compilers/external/portable_ops.cc
    compilers/external/trace_launches.cc
    compilers/front_end.cc
    compilers/lost_products.cc
    compilers/masked_work.cc
    count_work.cc
    cpu/cpu_matmul.cc
    cpu/cpu_vendor.cc
    emit/approximate.cc
    emit/copy_op.cc
    emit/emit_clear.cc
    emit/emit_depthwise.cc
    emit/emit_explicit_loops.cc
    emit/emit_loop_nest.cc
    emit/emit_pack.cc
    emit/emit_rows.cc
    emit/emit_split_sum.cc
    emit/epilogue.cc
    emit/evaluator.cc
    emit/fma_math.cc
    emit/gpu_ops.cc
    emit/index.cc
    emit/kernel.cc
    emit/noise.cc
    emit/online_softmax.cc
    emit/tile_copier.cc
    emit/tile_math.cc
    emit/tiled_attention.cc
    emit/tiled_matmul.cc
    emit/work_tile.cc
    graph/align.cc
    graph/build_graph.cc
    graph/graph.cc
    graph/known_elements.cc
    graph/match_matmul.cc
    graph/matrix_view.cc
    graph/nest.cc
    graph/new_steps.cc
    graph/parallel_loops.cc
    graph/print_graph.cc
    graph/sources.cc
    graph/term.cc
    graph/verify_graph.cc
    import/adapt_foreign.cc
    import/adapt_iree.cc
    import/bind_dims.cc
    import/build_attention.cc
    import/build_conv.cc
    import/build_matmul.cc
    import/build_rows.cc
    import/build_serving.cc
    import/drop_encodings.cc
    import/drop_host_ops.cc
    import/function_builder.cc
    import/import_model.cc
    import/iree_attention.cc
    import/iree_interface.cc
    import/isolate_entry.cc
    import/lift_weights.cc
    import/lower_tosa.cc
    import/make_signless.cc
    import/name_sources.cc
    import/parse_mlir.cc
    import/resolve_destinations.cc
    internal/context.cc
    internal/model_module.cc
    internal/pass_steps.cc
    internal/stage_dump.cc
    internal/types.cc
    lower/assemble_ir.cc
    lower/expand_fp8.cc
    lower/expand_math.cc
    lower/kernel_build.cc
    lower/kernel_library.cc
    lower/machine_code.cc
    lower/math/f32_exponential.cc
    lower/math/f32_periodic.cc
    lower/math/f64_exponential.cc
    lower/math/f64_periodic.cc
    lower/math/fit.cc
    lower/math/number.cc
    lower/pass_plugins.cc
    nvidia/mma_sync_math.cc
    nvidia/nvidia_vendor.cc
    nvidia/quantized_matmul.cc
    nvidia/stream_k.cc
    nvidia/thin_convolution.cc
    nvidia/tma.cc
    nvidia/warp_roles.cc
    nvidia/wgmma.cc
    nvidia/wgmma_attention.cc
    nvidia/wgmma_matmul.cc
    nvidia/wgmma_store.cc
    opt_main.cc
    passes/bufferize.cc
    passes/generalize.cc
    passes/lower_explicit_loops.cc
    passes/normalize_signature.cc
    passes/registry.cc
    plan/attention_planner.cc
    plan/form_groups.cc
    plan/match_attention.cc
    plan/match_lookup.cc
    plan/match_quantized.cc
    plan/match_update.cc
    plan/match_windows.cc
    plan/matrix_planner.cc
    plan/merge_nests.cc
    plan/plan.cc
    plan/plan_builder.cc
    plan/plan_program.cc
    plan/print_plan.cc
    plan/reshape_product.cc
    plan/schedule_depthwise.cc
    plan/schedule_rows.cc
    plan/schedule_thin.cc
    plan/share_launches.cc
    plan/signature.cc
    plan/tuning_key.cc
    plan/unused_options.cc
    reference/build_reference.cc
    reference/input_ranges.cc
    reference/isolate_group.cc
    reference/origins.cc
    reference/plan_reference.cc
    reference/scale_weights.cc
    reference/softmaxes.cc
    reference/stresses.cc
    reference/tolerance.cc
    simplify/choose_layouts.cc
    simplify/fold_copies.cc
    simplify/fold_padding.cc
    simplify/hoist_scales.cc
    simplify/inline_masks.cc
    simplify/merge_pieces.cc
    simplify/merge_projections.cc
    simplify/remove_dead_nodes.cc
    simplify/rename_versions.cc
    split/match_operation.cc
    split/raise_nodes.cc
    split/split_model.cc
    split/tensor_box.cc
  DEPS gridmark_codegen_tools
  PRIVATE_DEPS gridmark_llvm)
target_compile_options(gridmark_codegen_mlir PRIVATE -O1)
# clang-tidy spends half a minute on MLIR's headers in each unit, however small.
gridmark_join_rooms(gridmark_codegen_mlir import top passes compilers external)
gridmark_join_rooms(gridmark_codegen_mlir graph simplify split)
gridmark_join_rooms(gridmark_codegen_mlir plan reference)
gridmark_join_rooms(gridmark_codegen_mlir emit amd cpu)
gridmark_join_rooms(gridmark_codegen_mlir lower math)
target_precompile_headers(gridmark_codegen_mlir PRIVATE
  [["codegen/internal/mlir.h"]] <mlir/Dialect/LLVMIR/NVVMDialect.h>)

# Schedules, and the vendors' tools.
gridmark_library(codegen_tools
  SOURCES
    amd/amd_instructions.cc
    amd/amd_schedules.cc
    bundle/input_files.cc
    compilers/external/external_job.cc
    compilers/external/host_memory.cc
    compilers/external/iree_benchmarks.cc
    compilers/external/read_binary.cc
    cpu/cpu_schedules.cc
    hardware.cc
    import/foreign_format.cc
    import/parse_advice.cc
    lower/assign_memory.cc
    lower/link.cc
    lower/llc.cc
    lower/older_llvm.cc
    lower/stage_relay.cc
    nvidia/attention_schedules.cc
    nvidia/nvidia_schedules.cc
    nvidia/ptxas.cc
    nvidia/wgmma_geometry.cc
    plan/attention_schedule.cc
    plan/estimate_cycles.cc
    plan/gpu_space.cc
    plan/schedule.cc
    plan/schedule_space.cc
    plan/tile_geometry.cc
    schedule_spaces.cc
  DEPS gridmark_definitions
  PRIVATE_DEPS gridmark_llvm "${GRIDMARK_RE2}")

set_source_files_properties(lower/llc.cc PROPERTIES
  COMPILE_DEFINITIONS GRIDMARK_LLVM_ROOT="${GRIDMARK_LLVM_ROOT}")

# The kinds that compile CUDA, HIP, LLVM IR and PTX.
gridmark_library(codegen_kernels
  SOURCES
    compilers/kernels/add_kernels.cc
    compilers/kernels/clang_steps.cc
    compilers/kernels/compile_with_clang.cc
    compilers/kernels/compile_with_nvcc.cc
    compilers/kernels/cpp_source.cc
    compilers/kernels/kernel_names.cc
    compilers/kernels/kernel_signature.cc
  DEPS gridmark_codegen_tools
  PRIVATE_DEPS gridmark_llvm "${GRIDMARK_RE2}")

# Reading the machine code that any compiler wrote.
gridmark_library(codegen_binary
  SOURCES
    binary/code_hash.cc
    binary/cuda_tools.cc
    binary/decoder.cc
    binary/elf_file.cc
    binary/machine_kernel.cc
    binary/read_code_object.cc
    binary/read_cubin.cc
  DEPS gridmark_definitions
  PRIVATE_DEPS gridmark_llvm "${GRIDMARK_RE2}")
target_compile_options(gridmark_codegen_binary PRIVATE -O1)
target_link_libraries(gridmark_codegen_tools PUBLIC gridmark_codegen_binary)

gridmark_library(codegen
  SOURCES
    bundle/bundle_writer.cc
    bundle/compile_cache.cc
    bundle/compile_jobs.cc
    bundle/compile_report.cc
    bundle/describe_operation.cc
    compile_bundle.cc
    compilers/compiler.cc
    compilers/external/build_hash.cc
    compilers/external/compile_with_command.cc
    compilers/external/compile_with_iree.cc
    compilers/external/compile_with_mlir_opt.cc
    compilers/external/compiler_tools.cc
    compilers/external/extended_compiler.cc
    compilers/external/external_compiler.cc
    compilers/external/import_command.cc
    compilers/external/iree_input.cc
    compilers/external/iree_tool.cc
    compilers/external/keep_job.cc
    compilers/external/kernel_job.cc
    compilers/external/launch_description.cc
    compilers/external/placeholders.cc
    compilers/python_compiler.cc
    compilers/triton/compile_with_triton.cc
    compilers/triton/find_triton.cc
    converters.cc
  DEPS gridmark_codegen_kernels gridmark_codegen_mlir)
gridmark_resources(converters import/pt2_to_onnx.py)
gridmark_resources(schemas compilers/external/request.schema.json)
file(GLOB triton_scripts CONFIGURE_DEPENDS compilers/triton/scripts/*.py)
gridmark_resources(triton ${triton_scripts})

add_subdirectory(onnx)
