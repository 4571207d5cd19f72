#include "codegen/amd/code_object.h"

#include "llvm/BinaryFormat/MsgPackDocument.h"
#include "llvm/Object/ELF.h"

namespace gridmark::codegen {
namespace {

llvm::Expected<llvm::StringRef> FindMetadata(llvm::StringRef bytes) {
  auto elf = llvm::object::ELF64LEFile::create(bytes);
  if (!elf) return elf.takeError();
  auto sections = elf->sections();
  if (!sections) return sections.takeError();
  llvm::StringRef metadata;
  for (const auto& section : *sections) {
    if (section.sh_type != llvm::ELF::SHT_NOTE) continue;
    llvm::Error error = llvm::Error::success();
    for (const auto& note : elf->notes(section, error)) {
      if (note.getType() == llvm::ELF::NT_AMDGPU_METADATA) {
        metadata = note.getDescAsStringRef(section.sh_addralign);
      }
    }
    if (error) return error;
  }
  return metadata;
}

}  // namespace

absl::StatusOr<std::map<std::string, KernelStatistics>> ReadCodeObjectStatistics(
    const std::string& code_object, std::map<std::string, std::vector<int>>* parameter_bytes) {
  llvm::Expected<llvm::StringRef> metadata = FindMetadata(code_object);
  if (!metadata) return absl::InternalError(llvm::toString(metadata.takeError()));
  llvm::msgpack::Document document;
  if (!document.readFromBlob(*metadata, /*Multi=*/false)) {
    return absl::InternalError("the code object has no metadata");
  }
  std::map<std::string, KernelStatistics> kernels;
  for (auto& node : document.getRoot().getMap()["amdhsa.kernels"].getArray()) {
    auto& fields = node.getMap();
    const std::string name = fields[".name"].getString().str();
    KernelStatistics& kernel = kernels[name];
    // On CDNA 2 and later this count includes the accumulation registers.
    kernel.registers = fields[".vgpr_count"].getUInt();
    kernel.spill_bytes = 4 * fields[".vgpr_spill_count"].getUInt();
    kernel.shared_bytes = fields[".group_segment_fixed_size"].getUInt();
    if (parameter_bytes == nullptr) continue;
    for (auto& argument : fields[".args"].getArray(/*Convert=*/true)) {
      if (argument.getMap()[".value_kind"].getString().starts_with("hidden_")) continue;
      (*parameter_bytes)[name].push_back(argument.getMap()[".size"].getUInt());
    }
  }
  return kernels;
}

absl::StatusOr<KernelAbi> ReadKernelAbi(const std::string& code_object, const std::string& kernel) {
  llvm::msgpack::Document document;
  const llvm::StringRef metadata = llvm::expectedToOptional(FindMetadata(code_object)).value_or("");
  if (document.readFromBlob(metadata, /*Multi=*/false)) {
    for (auto& node : document.getRoot().getMap()["amdhsa.kernels"].getArray()) {
      auto& fields = node.getMap();
      if (fields[".name"].getString() != kernel) continue;
      KernelAbi abi{.max_threads = static_cast<int>(fields[".max_flat_workgroup_size"].getUInt())};
      for (auto& argument : fields[".args"].getArray(/*Convert=*/true))
        abi.offsets.push_back(argument.getMap()[".offset"].getUInt());
      return abi;
    }
  }
  return BadInput("the code object has no metadata of ", kernel);
}

}  // namespace gridmark::codegen
