gridmark_library(tuning
  SOURCES
    apply_tuning.cc
    autotune_plan.cc
    bisect.cc
    bisection.cc
    build_side.cc
    candidates.cc
    code_changes.cc
    contest.cc
    database.cc
    disassemble.cc
    matrix_tunables.cc
    probe.cc
    python_json.cc
    standings.cc
  DEPS gridmark_codegen gridmark_results gridmark_runners gridmark_suites
  PRIVATE_DEPS "${GRIDMARK_RE2}")
target_compile_options(gridmark_tuning PRIVATE -O1)
target_precompile_headers(gridmark_tuning PRIVATE
  <absl/status/statusor.h> <absl/strings/str_format.h> <filesystem> <nlohmann/json.hpp> <set>)

gridmark_resources(scripts probe_torch.py)
