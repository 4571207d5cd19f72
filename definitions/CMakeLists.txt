gridmark_library(definitions
  SOURCES
    compile_config.cc
    compile_target.cc
    counters.cc
    definition_hash.cc
    device_limits.cc
    device_plans.cc
    device_spec.cc
    element_type.cc
    execution_config.cc
    identity.cc
    kernel_model.cc
    manifest.cc
    model.cc
    onnx_file.cc
    paired_samples.cc
    program.cc
    python_case.cc
    record.cc
    record_reader.cc
    record_writer.cc
    serving.cc
    shape_work.cc
    target_names.cc
    target_table.cc
    time_summary.cc
    trace_details.cc
    weights.cc
  DEPS gridmark_support
  PRIVATE_DEPS gridmark_onnx_schema)
gridmark_resources(schemas record.schema.json)
