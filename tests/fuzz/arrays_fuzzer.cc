#include "runners/bundle/numpy_files.h"
#include "tests/fuzz/input_file.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::filesystem::path path = gridmark::InputFile("arrays", data, size);
  gridmark::ReadNpy(path).IgnoreError();
  gridmark::ReadNpz(path).IgnoreError();
  return 0;
}
