gridmark_library(codegen_onnx
  SOURCES
    arguments.cc
    fold.cc
    graph_inputs.cc
    import_onnx.cc
    node.cc
    node_order.cc
    operator_set.cc
    operators/attention.cc
    operators/contractions.cc
    operators/control_flow.cc
    operators/elementwise.cc
    operators/fourier.cc
    operators/fused_attention.cc
    operators/fusions.cc
    operators/indexing.cc
    operators/packed_weights.cc
    operators/quantization.cc
    operators/quantized_products.cc
    operators/random.cc
    operators/recurrent.cc
    operators/reductions.cc
    operators/resize.cc
    operators/sampling.cc
    operators/shapes.cc
    operators/windows.cc
    quantized_ranges.cc
    scalar.cc
    stored_tensors.cc
    tensor_builder.cc
  DEPS gridmark_codegen_mlir
  PRIVATE_DEPS gridmark_llvm gridmark_onnx_schema)
target_compile_options(gridmark_codegen_onnx PRIVATE -O1)
target_precompile_headers(gridmark_codegen_onnx REUSE_FROM gridmark_codegen_mlir)
target_link_libraries(gridmark_codegen_mlir INTERFACE gridmark_codegen_onnx)
