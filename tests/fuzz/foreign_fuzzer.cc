#include "results/compare/why_report.h"
#include "results/convert/import.h"
#include "tests/fuzz/input_file.h"

// Other tools' results, and the JSON of `why`.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::filesystem::path path = gridmark::InputFile("results.json", data, size);
  std::vector<std::string> warnings;
  gridmark::ReadResults(path, warnings).IgnoreError();
  gridmark::ReadWhyReport(path).IgnoreError();
  return 0;
}
