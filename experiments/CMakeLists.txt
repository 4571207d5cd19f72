# What runs on the GPU host, in gridmark-run.
gridmark_library(contest
  SOURCES bisect.cc contest.cc program_bisection.cc program_contest.cc program_side.cc
  DEPS gridmark_results gridmark_runners gridmark_trace
  PRIVATE_DEPS "${GRIDMARK_RE2}")

gridmark_library(experiments
  SOURCES
    bisection.cc
    build_side.cc
    code_changes.cc
    disassemble.cc
    side_tools.cc
  DEPS gridmark_codegen gridmark_contest gridmark_suites
  PRIVATE_DEPS "${GRIDMARK_RE2}")
target_compile_options(gridmark_experiments PRIVATE -O1)
