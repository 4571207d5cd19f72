gridmark_library(support
  SOURCES
    csv.cc
    csv_header.cc
    document.cc
    build_id.cc
    build_paths.cc
    file.cc
    folder_lock.cc
    forked_jobs.cc
    hash.cc
    internal/file_tracer.cc
    internal/json_parser.cc
    internal/keeper.cc
    internal/toml_parser.cc
    interrupt.cc
    json.cc
    outline.cc
    pass_through.cc
    process.cc
    processors.cc
    progress.cc
    python_environment.cc
    resources.cc
    shell.cc
    spelling.cc
    subprocess.cc
    symbol.cc
    table.cc
    table_reader.cc
    text_file.cc
    tools.cc
    units.cc
  DEPS gridmark_absl nlohmann_json::nlohmann_json
  PRIVATE_DEPS "${GRIDMARK_CRYPTO}")
set_source_files_properties(resources.cc PROPERTIES
  COMPILE_DEFINITIONS GRIDMARK_VERSION="${PROJECT_VERSION}")
set_source_files_properties(tools.cc PROPERTIES
  COMPILE_DEFINITIONS GRIDMARK_LLVM_ROOT="${GRIDMARK_LLVM_ROOT}")
set_source_files_properties(build_paths.cc PROPERTIES COMPILE_DEFINITIONS
  "GRIDMARK_CUDA_ROOT=\"${GRIDMARK_CUDA_ROOT}\";GRIDMARK_CUDA_TOOLS=\"${GRIDMARK_CUDA_TOOLS}\"")
