gridmark_test(results
  SOURCES
    by_model_test.cc
    change_points_test.cc
    compare_output_test.cc
    compare_test.cc
    history_store_test.cc
    history_test.cc
    noise_test.cc
  DEPS gridmark_results)
