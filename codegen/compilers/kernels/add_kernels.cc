#include "codegen/compilers/kernels/add_kernels.h"

#include <re2/re2.h>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "codegen/binary/machine_kernel.h"
#include "codegen/compilers/kernels/kernel_names.h"
#include "codegen/compilers/kernels/kernel_signature.h"
#include "codegen/lower/link.h"
#include "codegen/nvidia/ptxas.h"
#include "definitions/parameter_layout.h"
#include "support/file.h"
#include "support/spelling.h"
#include "support/text_file.h"

namespace gridmark::codegen {
namespace {

// CUDA C++ Programming Guide, "Technical Specifications per Compute Capability".
constexpr int64_t kMaxCudaGridHeight = 65535;
constexpr int kMaxCudaBlockDepth = 64;

TensorMap TensorMapOf(const DeclaredArgument& argument, const DeclaredDescriptor& tma) {
  TensorMap map{.dims = {tma.shape.rbegin(), tma.shape.rend()},
                .box = {tma.box.rbegin(), tma.box.rend()},
                .swizzle_bytes = tma.swizzle_bytes,
                .type = argument.type};
  for (auto stride = tma.strides.rbegin() + 1; stride != tma.strides.rend(); ++stride)
    map.byte_strides.push_back(*stride * ByteWidth(argument.type));
  return map;
}

int ThreadsOf(const std::array<int, 3>& block) { return block[0] * block[1] * block[2]; }

absl::Status CheckThreads(const Launch& launch, int most) {
  if (ThreadsOf(launch.block) <= most) return absl::OkStatus();
  return BadInput("its block has ", ThreadsOf(launch.block),
                  " threads, and the kernel was compiled for at most ", most);
}

// One of the directives between a kernel's parameters and its body (PTX ISA, "Performance-Tuning
// Directives").
std::optional<std::array<int, 3>> PtxExtent(const std::string& ptx, const std::string& symbol,
                                            const char* directive) {
  std::array<std::string, 3> sizes;
  if (!RE2::PartialMatch(
          ptx,
          absl::StrCat(R"(\.entry\s+)", RE2::QuoteMeta(symbol), R"(\s*\([^{;]*\.)", directive,
                       R"(\s+(\d{1,4})(?:\s*,\s*(\d{1,4}))?)", R"((?:\s*,\s*(\d{1,4}))?)"),
          sizes.data(), &sizes[1], &sizes[2]))
    return std::nullopt;
  std::array<int, 3> extent = {};
  std::ranges::transform(sizes, extent.begin(),
                         [](const std::string& size) { return size.empty() ? 1 : stoi(size); });
  return extent;
}

absl::Status CheckNvidiaLimits(const Launch& launch, const std::string& ptx) {
  if (std::max(launch.grid[1], launch.grid[2]) > kMaxCudaGridHeight)
    return BadInput("the second and third size of a grid are at most ", kMaxCudaGridHeight);
  if (launch.block[2] > kMaxCudaBlockDepth)
    return BadInput("the third size of a block is at most ", kMaxCudaBlockDepth);
  if (const auto cluster = PtxExtent(ptx, launch.kernel, "reqnctapercluster")) {
    for (int i = 0; i < 3; ++i) {
      if (launch.grid[i] % std::max((*cluster)[i], 1) != 0)
        return BadInput("its grid must be a multiple of the cluster, [",
                        absl::StrJoin(*cluster, ", "), "]");
    }
  }
  if (const auto only = PtxExtent(ptx, launch.kernel, "reqntid"); only && *only != launch.block)
    return BadInput("the kernel requires block = [", absl::StrJoin(*only, ", "), "]");
  const auto most = PtxExtent(ptx, launch.kernel, "maxntid");
  return most ? CheckThreads(launch, ThreadsOf(*most)) : absl::OkStatus();
}

absl::Status CheckAmdLimits(const Launch& launch, const MachineKernel& kernel) {
  const std::vector<ParameterLayout> given = LayOutParameters(launch);
  for (size_t i = 0; i < std::min(given.size(), kernel.argument_offsets.size()); ++i) {
    if (given[i].offset != kernel.argument_offsets[i])
      return BadInput("the kernel aligns argument ", i, " more strictly than its members need");
  }
  return CheckThreads(launch, kernel.most_threads);
}

absl::Status CheckFit(const DeclaredLaunch& declared, const Launch& launch,
                      const DeviceBinary& binary, const ExternalJob& job) {
  const KernelFacts& facts = binary.kernels->at(launch.kernel);
  GM_ASSIGN_OR_RETURN(const std::string source, ReadLogFile(job.input));
  GM_RETURN_IF_ERROR(
      CheckSignature(declared, launch, facts.parameter_bytes.value_or(std::vector<int>()),
                     ReadKernelParameters(launch.kernel, KernelOf(job.model)->language, source)));
  GM_ASSIGN_OR_RETURN(const CodeFile file, ReadCodeFile(binary.bytes));
  const auto kernel = std::ranges::find(file.kernels, launch.kernel, &MachineKernel::name);
  if (kernel == file.kernels.end())
    return BadInput("the binary has no metadata of ", launch.kernel);
  const int64_t most = job.Gpu().shared_bytes;
  const int64_t own = kernel->resources.shared_bytes.value_or(0);
  if (own + launch.shared_bytes > most) {
    return BadInput("it asks for ", launch.shared_bytes, " bytes of shared memory",
                    own > 0 ? absl::StrCat(" beside the kernel's own ", own) : "", ", and ",
                    job.config.limits.shared_bytes > 0 ? "the device" : job.config.target, " has ",
                    most);
  }
  return job.target.backend == Backend::kCuda ? CheckNvidiaLimits(launch, binary.ptx)
                                              : CheckAmdLimits(launch, *kernel);
}

absl::Status AddKernels(const DeviceBinary& binary, ExternalJob& job) {
  const KernelModel& kernel = *KernelOf(job.model);
  std::vector<std::string> symbols = KeysOf(*binary.kernels);
  if (kernel.launch || !kernel.kernel.empty()) {
    const absl::StatusOr<std::string> symbol = FindKernelSymbol(kernel.kernel, symbols);
    GM_RETURN_IF_ERROR(WithContext(job.input.string(), symbol.status()));
    symbols = {*symbol};
  }
  if (!kernel.launch) {
    if (symbols.empty()) {
      job.result.program.warnings.emplace_back(
          "the file defines no kernel; a template is compiled only if it is used, or named by "
          "--entry or 'kernel'");
    }
    for (const std::string& symbol : symbols)
      GM_RETURN_IF_ERROR(job.AddLaunch({.kernel = symbol, .block = {}}, binary));
    return absl::OkStatus();
  }
  Launch launch = job.declared;
  launch.kernel = symbols.front();
  for (size_t i = 0; i < launch.arguments.size(); ++i) {
    const DeclaredArgument& argument = kernel.launch->arguments[i];
    if (!argument.descriptor) continue;
    if (job.target.backend != Backend::kCuda) return BadInput("only NVIDIA GPUs have TMA");
    launch.arguments[i].tensor_map = TensorMapOf(argument, *argument.descriptor);
  }
  GM_RETURN_IF_ERROR(
      WithContext(absl::StrCat("the launch does not fit '", DemangleKernel(launch.kernel).name,
                               "' of ", job.input.string()),
                  CheckFit(*kernel.launch, launch, binary, job)));
  return job.AddLaunch(std::move(launch), binary);
}

}  // namespace

absl::Status AddKernelsOfPtx(const std::string& ptx, const std::vector<std::string>& ptxas,
                             ExternalJob& job) {
  GM_RETURN_IF_ERROR(WriteFileAtomically(job.folder / "kernels.ptx", ptx));
  absl::StatusOr<Cubin> cubin = AssemblePtx(ptx, job.config.target, ptxas, job.Kept());
  // Code that is only looked at may call functions of other files.
  if (job.result.program.compile_only &&
      absl::StrContains(cubin.status().message(), "Unresolved extern")) {
    std::vector<std::string> relocatable = ptxas;
    relocatable.emplace_back("--compile-only");
    if (job.Kept()) job.commands.pop_back();
    cubin = AssemblePtx(ptx, job.config.target, relocatable, job.Kept());
  }
  if (!cubin.ok()) {
    const bool is_users = KernelOf(job.model)->language == KernelLanguage::kPtx;
    return {cubin.status().code(),
            absl::StrReplaceAll(cubin.status().message(),
                                {{kPtxName, is_users ? job.input.string() : "kernels.ptx"}})};
  }
  GM_ASSIGN_OR_RETURN(DeviceBinary binary, ReadBinary(std::move(cubin->bytes), job.target));
  // The log tells kernels from other functions, and spills from the rest of the stack frame.
  std::erase_if(*binary.kernels,
                [&](const auto& function) { return !cubin->kernels.contains(function.first); });
  for (auto& [name, facts] : *binary.kernels)
    facts.statistics.spill_bytes = cubin->kernels[name].spill_bytes;
  binary.ptx = ptx;
  return AddKernels(binary, job);
}

absl::Status AddKernelsOfObject(const std::string& object, ExternalJob& job) {
  std::vector<const char*> flags;
  if (!job.result.program.compile_only) flags.push_back("--no-undefined");
  GM_ASSIGN_OR_RETURN(std::string linked, LinkSharedObject(object, flags));
  GM_ASSIGN_OR_RETURN(const DeviceBinary binary, ReadBinary(std::move(linked), job.target));
  return AddKernels(binary, job);
}

}  // namespace gridmark::codegen
