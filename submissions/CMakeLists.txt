# What runs on the GPU host, in gridmark-run.
gridmark_library(evaluation
  SOURCES
    evaluate.cc
    harness.cc
    job.cc
    model_harness.cc
    sandbox.cc
  DEPS gridmark_runners
  PRIVATE_DEPS gridmark_results)
target_compile_options(gridmark_evaluation PRIVATE -O1)
if(GRIDMARK_RUNNER_ONLY)
  return()
endif()

find_library(GRIDMARK_YAML libyaml-cpp.a REQUIRED)

# What reads the files that users bring.
gridmark_library(tasks
  SOURCES directives.cc task.cc yaml_document.cc
  DEPS gridmark_evaluation gridmark_results
  PRIVATE_DEPS "${GRIDMARK_YAML}" "${GRIDMARK_RE2}")

gridmark_library(submissions
  SOURCES feedback.cc model_task.cc submission.cc submit.cc
  DEPS gridmark_codegen gridmark_suites gridmark_tasks)
target_compile_options(gridmark_tasks PRIVATE -O1)
target_compile_options(gridmark_submissions PRIVATE -O1)

gridmark_resources(scripts build_kernel.py)
