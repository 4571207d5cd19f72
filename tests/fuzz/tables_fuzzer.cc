#include "results/history/csv_series.h"
#include "runners/trace/read_rocprof.h"
#include "tests/fuzz/input_file.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::filesystem::path path = gridmark::InputFile("kernel_trace.csv", data, size);
  std::vector<std::string> warnings;
  gridmark::ReadCsvSeriesWith(path, {}, warnings).IgnoreError();
  gridmark::trace::ReadRocprofTrace(path).IgnoreError();
  return 0;
}
