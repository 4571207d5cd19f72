// LLVM's programs: the kinds `clang` and `llc`.
#include <re2/re2.h>

#include <cstdlib>
#include <cstring>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "codegen/binary/machine_kernel.h"
#include "codegen/compilers/kernels/add_kernels.h"
#include "codegen/compilers/kernels/clang_steps.h"
#include "codegen/compilers/kernels/cpp_source.h"
#include "codegen/lower/llc.h"
#include "codegen/lower/stage_relay.h"
#include "codegen/nvidia/ptxas.h"
#include "definitions/kernel_model.h"
#include "definitions/target_table.h"
#include "support/file.h"
#include "support/text_file.h"

namespace gridmark::codegen {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

// A file with this line uses only clang's own built-ins, and gets no vendor's headers or libraries.
constexpr char kNoSdkLine[] = R"((?m)^// gridmark: no-sdk\s*$)";
// Where Debian 12 has ROCm 5.2's device libraries, which clang does not look for.
constexpr char kDebianDeviceLibraries[] = "/usr/lib/x86_64-linux-gnu/amdgcn/bitcode";
constexpr int kFirstWithoutUnitIds = 13;

void Append(const Words& more, Words& words) {
  words.insert(words.end(), more.begin(), more.end());
}

bool HasFlag(const ExternalJob& job, const char* pattern) {
  return std::ranges::any_of(job.CommandAndFlags(), [&](const std::string& word) {
    return RE2::PartialMatch(word, pattern);
  });
}

// The toolkit of Gridmark's ptxas, which may be NVIDIA's wheels.
absl::StatusOr<Words> CudaSdkFlags(const ExternalJob& job) {
  Words flags;
  if (HasFlag(job, "^--cuda-path")) return flags;
  GM_ASSIGN_OR_RETURN(const fs::path ptxas, FindPtxas());
  std::error_code ignored;
  const fs::path root = fs::canonical(ptxas, ignored).parent_path().parent_path();
  if (fs::exists(root / "nvvm/libdevice", ignored)) flags.push_back("--cuda-path=" + root.string());
  // Clang's own wrapper includes this header of cuRAND's, and needs nothing of it.
  GM_RETURN_IF_ERROR(WriteFileAtomically(job.folder / "last/curand_mtgp32_kernel.h", ""));
  Append({"-idirafter", job.folder / "last"}, flags);
  return flags;
}

// Clang finds a ROCm by itself. Debian's is older than clang and than gfx942, and needs help.
Words HipSdkFlags(const ExternalJob& job) {
  Words flags = {"-include", "hip/hip_runtime.h"};
  std::error_code ignored;
  if (HasFlag(job, "^--(rocm|hip)-(device-lib-)?path") || std::getenv("ROCM_PATH") != nullptr ||
      fs::exists("/opt/rocm", ignored) || !fs::exists(kDebianDeviceLibraries, ignored))
    return flags;
  const TargetSpec& target = *FindTarget(job.config.target);
  const bool is_wave64 = target.gpu.lanes == 64;
  Append({absl::StrCat("--rocm-device-lib-path=", kDebianDeviceLibraries),
          absl::StrCat("-D__AMDGCN_WAVEFRONT_SIZE=", target.gpu.lanes),
          "-D__llvm_amdgcn_rcp_f16=__builtin_amdgcn_rcph",
          "-D__llvm_amdgcn_rcp_2f16(x)=(__half2(1, 1) / (x))"},
         flags);
  // For a chip that it lacks, an earlier one with as many lanes stands in.
  std::string isa = "oclc_isa_version_" + target.Processor().substr(std::strlen("gfx"));
  if (!fs::exists(fs::path(kDebianDeviceLibraries) / (isa + ".bc"), ignored))
    isa = is_wave64 ? "oclc_isa_version_940" : "oclc_isa_version_1030";
  for (const std::string& library :
       Words{"hip", "ocml", "ockl", "oclc_unsafe_math_off", "oclc_finite_only_off",
             "oclc_daz_opt_off", "oclc_correctly_rounded_sqrt_on",
             is_wave64 ? "oclc_wavefrontsize64_on" : "oclc_wavefrontsize64_off",
             "oclc_abi_version_500", isa})
    flags.push_back("--hip-device-lib=" + library + ".bc");
  return flags;
}

// They come before the user's flags, which can thus override them.
absl::StatusOr<Words> DeviceFlags(const ExternalJob& job, int release) {
  const TargetSpec& target = *FindTarget(job.config.target);
  const bool is_nvidia = target.backend == Backend::kCuda;
  // Warnings are never shown, and would only crowd an error out of its message.
  Words flags = {"--cuda-device-only", "--offload-arch=" + target.name, "-O3", "-std=c++17", "-w"};
  // The ID of a unit is a hash of its path, which would make each compile's binary differ.
  if (release >= kFirstWithoutUnitIds) flags.emplace_back("-fuse-cuid=none");
  if (!is_nvidia && release >= kFirstWithCodeObject5) flags.emplace_back("-mcode-object-version=5");
  GM_ASSIGN_OR_RETURN(const std::string source, ReadLogFile(job.input));
  if (RE2::PartialMatch(source, RE2(kNoSdkLine, RE2::Latin1)) ||
      HasFlag(job, "^-no(gpu|cuda)inc$")) {
    Append({"-nogpuinc", "-nogpulib"}, flags);
    if (!is_nvidia) return flags;
    // A toolkit that is merely installed must not decide the version of the PTX.
    Append({"--cuda-path=" + job.folder.string(), "-Xclang", "-target-feature", "-Xclang",
            FeaturesFor(target, release)},
           flags);
    return flags;
  }
  GM_ASSIGN_OR_RETURN(const Words sdk, is_nvidia ? CudaSdkFlags(job) : HipSdkFlags(job));
  Append(sdk, flags);
  return flags;
}

absl::Status AddKernelsOfCode(const std::string& code, ExternalJob& job) {
  if (job.target.backend != Backend::kCuda) return AddKernelsOfObject(code, job);
  GM_ASSIGN_OR_RETURN(const Words ptxas, PtxasWithFlags(job.spec().ptxas, job));
  return AddKernelsOfPtx(code, ptxas, job);
}

// AMD's back end removes, without a word, a function that asks for a feature that the chip lacks.
absl::Status CheckNoKernelIsLost(const std::string& ir, const std::string& code,
                                 const ExternalJob& job) {
  if (job.target.backend != Backend::kHip) return absl::OkStatus();
  GM_ASSIGN_OR_RETURN(const CodeFile file, ReadCodeFile(code));
  static const RE2 kKernel(
      R"re((?m)^\s*define ([\w ]*)\bamdgpu_kernel [^@\n]*@"?([^"\\(\n]+)"?\()re", RE2::Latin1);
  std::string linkage;
  std::string name;
  for (re2::StringPiece rest(ir); RE2::FindAndConsume(&rest, kKernel, &linkage, &name);) {
    // These need not be emitted, or not under that name.
    if (RE2::PartialMatch(linkage, "available_externally|internal|private|linkonce") ||
        RE2::FullMatch(name, R"(\d+)") ||
        std::ranges::count(file.kernels, name, &MachineKernel::name) > 0)
      continue;
    const bool is_wave32 = job.Gpu().lanes == 64 && absl::StrContains(ir, "+wavefrontsize32");
    return BadInput(job.input.string(), ": llc drops the kernel '", name, "', as ",
                    job.config.target, " lacks ", is_wave32 ? "+wavefrontsize32" : "one",
                    " of its \"target-features\"; remove that, or name a target that has it",
                    is_wave32 ? ", such as gfx1100" : "");
  }
  return absl::OkStatus();
}

// A function's own processor would win over the target that was asked for.
void Retarget(std::string& ir, const std::string& target) {
  std::string own;
  if (!RE2::PartialMatch(ir, RE2(R"re("target-cpu"="(\w+)")re", RE2::Latin1), &own) ||
      own == target)
    return;
  RE2::GlobalReplace(&ir, RE2(R"("target-cpu"="\w+")", RE2::Latin1),
                     absl::StrCat(R"("target-cpu"=")", target, "\""));
  // The version of PTX is the module's need, not its processor's.
  RE2::GlobalReplace(&ir, RE2(R"("target-features"="(?:[^"]*(\+ptx\d+))?[^"]*")", RE2::Latin1),
                     R"("target-features"="\1")");
}

}  // namespace

absl::Status CompileWithClang(ExternalJob& job) {
  const bool is_nvidia = job.target.backend == Backend::kCuda;
  const Words& llc = job.spec().llc;
  const fs::path output = job.folder / (llc.empty() ? "kernels.s" : "kernels.ll");
  const std::string clang = job.spec().command.front();
  GM_ASSIGN_OR_RETURN(const Words device, DeviceFlags(job, LlvmReleaseOf(clang)));
  GM_ASSIGN_OR_RETURN(const Words source, CppSourceArguments(job));
  Words command = job.CommandAndFlags();
  // A launcher such as ccache comes first, and the flags start after it.
  command.insert(
      std::ranges::find_if(command, [](const auto& word) { return word.starts_with('-'); }),
      device.begin(), device.end());
  if (!llc.empty()) command.emplace_back("-emit-llvm");
  Append({"-S", "-o", output, "-x", is_nvidia ? "cuda" : "hip"}, command);
  Append(source, command);
  if (job.relay == nullptr) {
    GM_RETURN_IF_ERROR(job.Run(command));
  } else {
    GM_ASSIGN_OR_RETURN(const std::string text, RunClangInSteps(command, llc.empty(), job));
    GM_RETURN_IF_ERROR(WriteFileAtomically(output, text));
  }
  GM_ASSIGN_OR_RETURN(std::string code, ReadFile(output));

  if (!llc.empty()) {
    const std::string ir = std::move(code);
    GM_ASSIGN_OR_RETURN(code, RunLlc(llc, ir, IrOrigin::kOwnRelease, *FindTarget(job.config.target),
                                     job.Kept(), job.relay));
    GM_RETURN_IF_ERROR(CheckNoKernelIsLost(ir, code, job));
  } else if (!is_nvidia) {
    // Left to itself, clang would need the linker of its release.
    const fs::path object = job.folder / "kernels.o";
    Words assemble = {clang, "--target=amdgcn-amd-amdhsa", "-mcpu=" + job.config.target, "-c"};
    if (LlvmReleaseOf(clang) >= kFirstWithCodeObject5)
      assemble.emplace_back("-mcode-object-version=5");
    Append({output, "-o", object}, assemble);
    job.commands.push_back(assemble);
    GM_RETURN_IF_ERROR(RunLimitedTool({.command = assemble}).status());
    GM_ASSIGN_OR_RETURN(code, ReadFile(object));
  }
  return AddKernelsOfCode(code, job);
}

absl::Status CompileWithLlc(ExternalJob& job) {
  GM_ASSIGN_OR_RETURN(std::string ir, ReadLogFile(job.input));
  Retarget(ir, FindTarget(job.config.target)->Processor());
  if (job.relay != nullptr) {
    const RelayStep step = {.name = "the file", .stage = kStageFrontEnd, .format = kLlvmFormat};
    GM_ASSIGN_OR_RETURN(ir, job.relay->Run(step, [&] { return ir; }));
  }
  const absl::StatusOr<std::string> code =
      RunLlc(job.CommandAndFlags(), ir, IrOrigin::kUser, *FindTarget(job.config.target), job.Kept(),
             job.relay);
  if (code.ok()) {
    GM_RETURN_IF_ERROR(CheckNoKernelIsLost(ir, *code, job));
    return AddKernelsOfCode(*code, job);
  }
  return {code.status().code(),
          absl::StrReplaceAll(code.status().message(), {{kModuleName, job.input.string()}})};
}

}  // namespace gridmark::codegen
