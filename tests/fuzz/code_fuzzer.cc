#include "codegen/binary/machine_kernel.h"
#include "runners/trace/cubin_kernels.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  namespace codegen = gridmark::codegen;
  const std::string bytes(reinterpret_cast<const char*>(data), size);
  gridmark::trace::KernelsOfCubin(bytes, [](const std::string&) { return true; });
  if (bytes.starts_with(codegen::kFatBinaryMagic)) return -1;  // cuobjdump reads those.
  const absl::StatusOr<codegen::CodeFile> file = codegen::ReadCodeFile(bytes);
  if (!file.ok()) return 0;
  for (const codegen::MachineKernel& kernel : file->kernels) {
    codegen::HashOfKernel(kernel);
    codegen::StatisticsOf(kernel);
    codegen::Demangled(kernel.name);
  }
  return 0;
}
