# Wiring only, so its own code is hardly worth optimising. But not -O0: the linker keeps the first
# copy of an inline function, and slow ones of std::string from here would serve the whole program.
add_compile_options(-O1)

# What both programs share. It must not depend on codegen.
gridmark_library(cli
  SOURCES
    bisect_flags.cc
    capture_command.cc
    command.cc
    devices_test_command.cc
    examples.cc
    doctor.cc
    gate_flags.cc
    program_commands.cc
    run_against.cc
    run_and_report.cc
    run_flags.cc
    search_flags.cc
    selection_flags.cc
    suite_flags.cc
    trace_command.cc
    why_measure.cc
  DEPS
    gridmark_card_test
    gridmark_contest
    gridmark_suites
    gridmark_sweep)

add_executable(gridmark-run gridmark_run_main.cc)
target_link_libraries(gridmark-run PRIVATE gridmark_cli gridmark_evaluation)
if(GRIDMARK_RUNNER_ONLY)
  return()
endif()

add_executable(gridmark
  ab_command.cc
  bisect_code.cc
  bisect_command.cc
  check_command.cc
  code_flags.cc
  compare_command.cc
  compare_sides.cc
  compile_command.cc
  compile_flags.cc
  completion_command.cc
  contest_flags.cc
  convert_command.cc
  devices_command.cc
  devices_detect_command.cc
  diff_command.cc
  doctor_command.cc
  estimate_command.cc
  explain_command.cc
  fleet_flags.cc
  generate_cliffs_command.cc
  generate_command.cc
  generate_preset_command.cc
  generate_search_command.cc
  generate_sweep_command.cc
  gridmark_main.cc
  history_changes_command.cc
  history_command.cc
  history_upkeep_command.cc
  init_command.cc
  launch_command.cc
  leaderboard_command.cc
  list_command.cc
  present_devices.cc
  probe_command.cc
  report_command.cc
  repro_command.cc
  results_flags.cc
  run_command.cc
  submit_command.cc
  tune_command.cc
  tuning_command.cc
  tuning_flag.cc
  why_command.cc
  why_sides.cc)
gridmark_compile_by_room(gridmark)
# The `Work` of suites is another type than that of runners.
set_source_files_properties(estimate_command.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_link_libraries(gridmark PRIVATE
  gridmark_codegen
  gridmark_experiments
  gridmark_launchers
  gridmark_preset
  gridmark_probe
  gridmark_repro
  gridmark_submissions
  gridmark_tuning
  gridmark_cli)

add_executable(gridmark-opt gridmark_opt_main.cc)
target_link_libraries(gridmark-opt PRIVATE gridmark_codegen gridmark_suites)
