# What runs on the GPU host, in gridmark-run.
gridmark_library(contest
  SOURCES
    bisect.cc
    contest.cc
    program_bisection.cc
    program_contest.cc
    program_side.cc
    retune/measure_retuning.cc
    retune/retune_plan.cc
    why/measure_sides.cc
  DEPS gridmark_results gridmark_runners gridmark_trace
  PRIVATE_DEPS "${GRIDMARK_RE2}")

# The search for the stage. Each of its two halves is a unit of its own.
set(stages_measuring stages/judge_stages.cc stages/measure_stages.cc stages/stage_plan.cc)
target_sources(gridmark_contest PRIVATE ${stages_measuring})
set_source_files_properties(${stages_measuring} PROPERTIES UNITY_GROUP stages)

# What is done with a sweep, short of compiling it.
gridmark_library(sweep
  SOURCES
    sweep/bundle_measurer.cc
    sweep/cliffs.cc
    sweep/loss_pattern.cc
    sweep/search_output.cc
    sweep/shape_explorer.cc
    sweep/shape_search.cc
    sweep/shrink_findings.cc
    sweep/tried_shapes.cc
  DEPS gridmark_contest gridmark_suites)
target_compile_options(gridmark_sweep PRIVATE -O1)

if(GRIDMARK_RUNNER_ONLY)
  return()
endif()

# What can be read from machine code, with no device.
gridmark_library(code
  SOURCES
    code/assess_kernel.cc
    code/bundle_code.cc
    code/classify.cc
    code/code_bisection.cc
    code/code_diff.cc
    code/code_side.cc
    code/diff_json.cc
    code/diff_text.cc
    code/disassemble.cc
    code/hot_loop.cc
    code/instruction.cc
    code/kernel_profile.cc
    code/occupancy.cc
    code/pair_kernels.cc
    code/sass_reader.cc
    code/triton_cache.cc
  DEPS gridmark_codegen_tools gridmark_contest
  PRIVATE_DEPS "${GRIDMARK_RE2}")
target_compile_options(gridmark_code PRIVATE -O1)

# From code, times and counters to causes.
gridmark_library(why
  SOURCES
    why/code_suspects.cc
    why/counter_suspects.cc
    why/diagnose_kernel.cc
    why/explain_case.cc
    why/explain_sides.cc
    why/readings.cc
    why/regrouping.cc
    why/side_by_side.cc
    why/source_lines.cc
    why/why_text.cc
  DEPS gridmark_code
  PRIVATE_DEPS "${GRIDMARK_RE2}")
target_compile_options(gridmark_why PRIVATE -O1)

gridmark_library(experiments
  SOURCES
    bisection.cc
    build_side.cc
    code_changes.cc
    generate/gather_cases.cc
    retune/prepare_retuning.cc
    retune/variations.cc
    side_tools.cc
    sweep/compile_shapes.cc
  DEPS gridmark_code gridmark_codegen gridmark_sweep gridmark_tuning gridmark_why
  PRIVATE_DEPS "${GRIDMARK_RE2}")
target_compile_options(gridmark_experiments PRIVATE -O1)

add_subdirectory(preset)
add_subdirectory(repro)

# The half of that search that compiles.
set(stages_compiling
  stages/find_stages.cc
  stages/ir_text.cc
  stages/mix_store.cc
  stages/mixer.cc
  stages/prepare_stages.cc
  stages/side_files.cc)
target_sources(gridmark_experiments PRIVATE ${stages_compiling})
set_source_files_properties(${stages_compiling} PROPERTIES UNITY_GROUP stages)
