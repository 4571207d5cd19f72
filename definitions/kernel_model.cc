#include "definitions/kernel_model.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "definitions/definition_hash.h"
#include "support/file.h"
#include "support/hash.h"
#include "support/json.h"

namespace gridmark {
namespace {

struct LanguageRow {
  const char* extension;
  KernelLanguage language;
};

constexpr std::array<LanguageRow, 7> kLanguageRows = {{{".cu", KernelLanguage::kCuda},
                                                       {".hip", KernelLanguage::kHip},
                                                       {".ll", KernelLanguage::kLlvm},
                                                       {".ptx", KernelLanguage::kPtx},
                                                       {".py", KernelLanguage::kTriton},
                                                       {".ttir", KernelLanguage::kTritonIr},
                                                       {".ttgir", KernelLanguage::kTritonIr}}};

Json ArgumentDefinition(const DeclaredArgument& argument) {
  Json json = {{"type", DeclaredTypeName(argument)}};
  if (argument.kind == DeclaredArgument::Kind::kScalar) json["bits"] = argument.bits;
  if (argument.kind == DeclaredArgument::Kind::kPointer)
    json["at"] = {argument.buffer, argument.byte_offset};
  if (const std::optional<DeclaredDescriptor>& tma = argument.descriptor)
    json["descriptor"] = {tma->shape, tma->strides, tma->box, tma->swizzle_bytes};
  if (argument.member_offset) json["member_offset"] = *argument.member_offset;
  return json;
}

absl::StatusOr<Json> LaunchDefinition(const DeclaredLaunch& launch) {
  Json json = {{"grid", launch.grid}, {"shared_bytes", launch.shared_bytes}};
  if (launch.block) json["block"] = *launch.block;
  if (!launch.ranged.empty()) json["ranged"] = launch.ranged;
  for (Buffer buffer : launch.buffers) {
    if (!buffer.file.empty()) {
      GM_ASSIGN_OR_RETURN(const std::string content, ReadFile(buffer.file));
      buffer.file = Sha256Hex(content);
    }
    json["buffers"].push_back(buffer);
  }
  for (const DeclaredArgument& argument : launch.arguments)
    json["arguments"].push_back(ArgumentDefinition(argument));
  return json;
}

}  // namespace

std::optional<KernelLanguage> LanguageOfFile(const std::filesystem::path& path) {
  const std::string extension = absl::AsciiStrToLower(path.extension().string());
  for (const LanguageRow& row : kLanguageRows) {
    if (extension == row.extension) return row.language;
  }
  return std::nullopt;
}

std::string KernelFileExtensions() {
  return absl::StrJoin(kLanguageRows, ", ",
                       [](std::string* out, const LanguageRow& row) { *out += row.extension; });
}

CompilerKind DefaultKindFor(KernelLanguage language, Backend backend) {
  switch (language) {
    case KernelLanguage::kCuda:
      return backend == Backend::kCuda ? CompilerKind::kNvcc : CompilerKind::kClang;
    case KernelLanguage::kHip:
      return CompilerKind::kClang;
    case KernelLanguage::kLlvm:
      return CompilerKind::kLlc;
    case KernelLanguage::kPtx:
      return CompilerKind::kPtxas;
    case KernelLanguage::kTriton:
    case KernelLanguage::kTritonIr:
      return CompilerKind::kTriton;
  }
}

bool ReadsLanguage(CompilerKind kind, KernelLanguage language) {
  return kind == DefaultKindFor(language, Backend::kCuda) ||
         kind == DefaultKindFor(language, Backend::kHip) ||
         (kind == CompilerKind::kNvcc && language == KernelLanguage::kHip);
}

bool CanCompile(CompilerKind kind, const GenerationConfig& generation) {
  const auto* file = std::get_if<ModelFile>(&generation.model->source);
  if (file != nullptr && !file->python.empty()) return kind == CompilerKind::kPython;
  const KernelModel* kernel = KernelOf(*generation.model);
  if (kernel == nullptr) return kind < CompilerKind::kPython;
  const Backend backend = FindCompileTarget(generation.compile->target)->backend;
  const bool is_nvidias = kind == CompilerKind::kNvcc || kind == CompilerKind::kPtxas;
  return ReadsLanguage(kind, kernel->language) && backend != Backend::kCpu &&
         (!is_nvidias || backend == Backend::kCuda);
}

const KernelModel* KernelOf(const Model& model) {
  const auto* file = std::get_if<ModelFile>(&model.source);
  return file == nullptr ? nullptr : file->kernel.get();
}

absl::StatusOr<Json> KernelDefinition(const KernelModel& kernel) {
  Json json = {{"language", static_cast<int>(kernel.language)},
               {"kernel", kernel.kernel},
               {"defines", kernel.defines},
               {"triton", Json::array({kernel.constants, kernel.options, kernel.specialization})},
               {"tolerance", kernel.tolerance},
               {"work", {kernel.flops, kernel.bytes}}};
  if (kernel.launch) {
    GM_ASSIGN_OR_RETURN(json["launch"], LaunchDefinition(*kernel.launch));
  }
  if (kernel.reference != nullptr) {
    GM_ASSIGN_OR_RETURN(
        json["reference"],
        DefinitionHash({.model = kernel.reference, .compile = std::make_shared<CompileConfig>()}));
  }
  return json;
}

std::string PrecisionOf(const KernelModel& kernel) {
  using enum ElementType;
  if (kernel.flops == 0 || !kernel.launch) return "";
  for (const ElementType type : {kF16, kBF16, kF32, kF64}) {
    const auto reads = [&](const Buffer& b) {
      return b.type == type && b.role == BufferRole::kInput;
    };
    if (std::ranges::any_of(kernel.launch->buffers, reads))
      return std::string(ElementTypeName(type));
  }
  return "";
}

std::string DeclaredTypeName(const DeclaredArgument& argument) {
  std::string name(ElementTypeName(argument.type));
  if (argument.is_unsigned) name[0] = 'u';
  return name;
}

}  // namespace gridmark
