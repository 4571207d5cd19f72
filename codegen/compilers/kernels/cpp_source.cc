#include "codegen/compilers/kernels/cpp_source.h"

#include <re2/re2.h>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "codegen/nvidia/ptxas.h"
#include "definitions/kernel_model.h"
#include "support/file.h"

namespace gridmark::codegen {
namespace {

// The two languages spell device code alike, so each one's main headers stand for the other's.
constexpr std::array<std::pair<const char*, const char*>, 2> kCudaAndHipHeaders = {
    {{"cuda_runtime.h", "hip/hip_runtime.h"}, {"cuda_fp16.h", "hip/hip_fp16.h"}}};

absl::Status WriteStandInHeaders(const std::filesystem::path& folder, Backend backend) {
  for (auto [own, other] : kCudaAndHipHeaders) {
    if (backend == Backend::kHip) std::swap(own, other);
    GM_RETURN_IF_ERROR(WriteFileAtomically(folder / other, absl::StrCat("#include <", own, ">\n")));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<std::string>> CppSourceArguments(const ExternalJob& job) {
  const KernelModel& kernel = *KernelOf(job.model);
  std::vector<std::string> arguments;
  if ((kernel.language == KernelLanguage::kCuda) != (job.target.backend == Backend::kCuda)) {
    GM_RETURN_IF_ERROR(WriteStandInHeaders(job.folder / "include", job.target.backend));
    arguments.push_back("-I" + (job.folder / "include").string());
  }
  for (const auto& [name, value] : kernel.defines) {
    std::string macro = absl::StrCat("-D", name, "=", value);
    // nvcc takes a bare comma for the start of another macro.
    if (job.spec().kind == CompilerKind::kNvcc) RE2::GlobalReplace(&macro, ",", R"(\\,)");
    arguments.push_back(std::move(macro));
  }
  std::filesystem::path file = job.input;
  if (kernel.kernel.ends_with('>')) {
    file = job.folder / "instance.cu";
    GM_RETURN_IF_ERROR(WriteFileAtomically(
        file, absl::StrCat("#include \"", job.input.string(), "\"\n",
                           "void* GridmarkInstance() { return (void*)&", kernel.kernel, "; }\n")));
  }
  arguments.push_back(file);
  return arguments;
}

absl::StatusOr<std::vector<std::string>> PtxasWithFlags(std::vector<std::string> ptxas,
                                                        const ExternalJob& job) {
  if (ptxas.empty()) {
    GM_ASSIGN_OR_RETURN(ptxas.emplace_back(), FindPtxas());
  }
  const std::vector<std::string> words = job.CommandAndFlags();
  for (size_t i = 0; i < words.size(); ++i) {
    std::string name;
    std::string value;
    if (!RE2::FullMatch(words[i], "--?(Xptxas|ptxas-options|Xcuda-ptxas|maxrregcount)(?:=(.*))?",
                        &name, &value))
      continue;
    if (value.empty() && i + 1 < words.size()) value = words[++i];
    if (name == "maxrregcount") ptxas.emplace_back("--maxrregcount");
    for (const absl::string_view flag :
         absl::StrSplit(value, absl::ByAnyChar(", "), absl::SkipEmpty()))
      ptxas.emplace_back(flag);
  }
  return ptxas;
}

}  // namespace gridmark::codegen
