// The kind `triton`. The files in scripts/ do what needs Triton itself.
#include "codegen/compilers/external/external_job.h"
#include "codegen/lower/stage_relay.h"
#include "definitions/kernel_model.h"
#include "definitions/parameter_layout.h"
#include "support/file.h"
#include "support/json.h"
#include "support/tools.h"

namespace gridmark::codegen {
namespace {

namespace fs = std::filesystem;

std::string TypeForTriton(const DeclaredArgument& argument) {
  if (argument.type == ElementType::kI1) return "bool";
  if (argument.type == ElementType::kFp8) return "f8e4m3";
  return argument.type == ElementType::kFp8E5M2 ? "f8e5m2" : DeclaredTypeName(argument);
}

Json ArgumentForTriton(const DeclaredArgument& declared, KernelArgument passed,
                       const std::vector<Buffer>& buffers) {
  Json json = {{"type", TypeForTriton(declared)}};
  if (declared.member_offset) json["member_offset"] = *declared.member_offset;
  if (declared.kind == DeclaredArgument::Kind::kScalar) {
    json["bits"] = declared.bits;
    return json;
  }
  // The members of a tuple are parameters of their own.
  passed.member_offset.reset();
  const Buffer buffer = passed.scalar ? Buffer{.shape = {0}} : buffers[passed.buffer];
  json.update({{"argument", passed},
               {"element_type", declared.type},
               {"shape", buffer.shape},
               {"byte_size", buffer.ByteSize()},
               {"offset", passed.byte_offset}});
  if (const std::optional<DeclaredDescriptor>& tma = declared.descriptor)
    json["descriptor"] = {{"shape", tma->shape}, {"strides", tma->strides}, {"box", tma->box}};
  return json;
}

absl::StatusOr<Json> RequestForTriton(ExternalJob& job, const KernelModel& kernel) {
  Json request = {{"source", job.input.string()},
                  {"kernel", kernel.kernel},
                  {"target", FindTarget(job.config.target)->Processor()},
                  {"ptxas", job.spec().ptxas},
                  {"launch", nullptr}};
  GM_ASSIGN_OR_RETURN(request["constants"], ParseJson(kernel.constants));
  GM_ASSIGN_OR_RETURN(request["options"], ParseJson(kernel.options));
  GM_ASSIGN_OR_RETURN(request["specialization"], ParseJson(kernel.specialization));
  if (job.relay != nullptr) request["relay"] = job.relay->request();
  // Before 3.5, Triton takes the system's, which may be too old for its code objects.
  if (const absl::StatusOr<fs::path> linker = FindTool("ld.lld-22"); linker.ok())
    request["linker"] = linker->string();
  // Flags are options for all kernels, so that `ab` can try one on a whole suite.
  for (const std::string& flag : job.config.flags) {
    const size_t start = flag.find_first_not_of('-');
    const size_t equals = flag.find('=');
    if (equals == std::string::npos || equals == start)
      return BadInput("a flag for Triton is one of its options, as num_warps=8, not '", flag, "'");
    const std::string value = flag.substr(equals + 1);
    request["options"][flag.substr(start, equals - start)] = ParseJson(value).value_or(
        value == "True" || value == "False" ? Json(value == "True") : Json(value));
  }
  if (!kernel.launch) return request;
  Json arguments = Json::array();
  for (size_t i = 0; i < kernel.launch->arguments.size(); ++i) {
    arguments.push_back(ArgumentForTriton(kernel.launch->arguments[i], job.declared.arguments[i],
                                          job.executable().buffers));
  }
  request["launch"] = {{"grid", job.declared.grid}, {"arguments", arguments}};
  return request;
}

absl::Status AddTritonKernel(const Json& kernel, ExternalJob& job) {
  GM_ASSIGN_OR_RETURN(Launch launch, FromJson<Launch>(kernel["launch"]));
  const int64_t most = job.Gpu().shared_bytes;
  if (!job.result.program.compile_only && launch.shared_bytes > most) {
    return BadInput(job.input.string(), ": '", launch.kernel, "' needs ", launch.shared_bytes,
                    " bytes of shared memory, and ",
                    job.config.limits.shared_bytes > 0 ? "the device" : job.config.target, " has ",
                    most, "; give it smaller blocks or fewer stages");
  }
  std::vector<Buffer>& buffers = job.executable().buffers;
  for (const int64_t bytes : kernel["scratch_bytes"]) {
    if (bytes == 0) {
      launch.arguments.push_back({.scalar = Scalar{.bytes = kPointerBytes}});
      continue;
    }
    launch.arguments.push_back({.buffer = static_cast<int>(buffers.size())});
    buffers.push_back({.name = absl::StrCat("triton_scratch", buffers.size()),
                       .type = ElementType::kI8,
                       .shape = {bytes}});
  }
  GM_ASSIGN_OR_RETURN(std::string bytes, ReadFile(job.folder / kernel.value("binary", "")));
  GM_ASSIGN_OR_RETURN(DeviceBinary binary, ReadBinary(std::move(bytes), job.target));
  if (kernel.contains("ptx")) {
    GM_ASSIGN_OR_RETURN(binary.ptx, ReadFile(job.folder / kernel.value("ptx", "")));
  }
  return job.AddLaunch(std::move(launch), binary);
}

}  // namespace

absl::Status CompileWithTriton(ExternalJob& job) {
  GM_ASSIGN_OR_RETURN(const Json request, RequestForTriton(job, *KernelOf(job.model)));
  const fs::path request_file = job.folder / "request.json";
  GM_RETURN_IF_ERROR(WriteFileAtomically(request_file, DumpJson(request, 2) + "\n"));
  std::vector<std::string> command = job.triton_command;
  command.push_back(request_file);
  GM_RETURN_IF_ERROR(job.Run(command));

  GM_ASSIGN_OR_RETURN(const std::string text, ReadFile(job.folder / "result.json"));
  GM_ASSIGN_OR_RETURN(const Json result, ParseJson(text));
  if (result.contains("error"))
    return BadInput(job.input.string(), ": ", result.value("error", ""));
  for (const Json& kernel : result["kernels"]) GM_RETURN_IF_ERROR(AddTritonKernel(kernel, job));
  for (const Json& warning : result["warnings"]) job.result.program.warnings.push_back(warning);
  // For the retuning of `why`.
  if (!result["configs"].empty()) job.result.files["autotuner.json"] = DumpJson(result["configs"]);
  // Starting Python takes longer than many a kernel, and is no part of compiling it.
  job.result.statistics.wall_time_ns = result["wall_time_ns"];
  job.result.statistics.cpu_time_ns = result["cpu_time_ns"];
  return absl::OkStatus();
}

}  // namespace gridmark::codegen
