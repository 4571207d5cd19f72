gridmark_test(results
  SOURCES
    change_points_test.cc
    compare_output_test.cc
    compare_test.cc
    history_test.cc
    noise_test.cc
  DEPS gridmark_results)
