#include "codegen/binary/machine_kernel.h"

#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "codegen/binary/cuda_tools.h"
#include "codegen/binary/elf_file.h"
#include "llvm/Demangle/Demangle.h"
#include "llvm/Object/OffloadBundle.h"
#include "llvm/Support/DataExtractor.h"
#include "llvm/Support/MemoryBuffer.h"
#include "support/file.h"
#include "support/hash.h"
#include "support/tools.h"

namespace gridmark::codegen {
namespace {

// The compressed form of an offload bundle.
constexpr llvm::StringLiteral kPackedBundleStart = "CCOB";

absl::string_view ViewOf(llvm::StringRef text) { return {text.data(), text.size()}; }

bool IsOffloadBundle(llvm::StringRef bytes) {
  return bytes.starts_with(kOffloadBundleMagic) || bytes.starts_with(kPackedBundleStart);
}

bool HoldsCuda(const ElfFile& elf) {
  return elf.SectionNamed(".nv_fatbin").size + elf.SectionNamed("__nv_relfatbin").size > 0;
}

CodeFile ReadHostFunctions(const ElfFile& elf) {
  const ElfFile::Section& rodata = elf.SectionNamed(".rodata");
  const auto constants = std::make_shared<const std::string>(rodata.content);
  const int machine = elf.header.e_machine;
  CodeFile file;
  uint64_t named_bytes = 0;
  const auto add = [&](llvm::StringRef name, llvm::StringRef code, uint64_t address) {
    file.kernels.push_back({.name = name.str(),
                            .processor = machine == llvm::ELF::EM_X86_64    ? "x86_64"
                                         : machine == llvm::ELF::EM_AARCH64 ? "aarch64"
                                                                            : "an unknown CPU",
                            .code = code.str(),
                            .constants = constants,
                            .constants_distance = static_cast<int64_t>(rodata.address - address)});
    named_bytes += code.size();
  };
  for (const ElfFile::Symbol& symbol : elf.symbols) {
    if (symbol.type != llvm::ELF::STT_FUNC || symbol.section == 0 || symbol.size == 0) continue;
    add(symbol.name, elf.ContentFrom(symbol.section, symbol.offset),
        elf.sections[symbol.section].address + symbol.offset);
  }
  // A stripped library, such as IREE's, names only what it exports.
  const ElfFile::Section& text = elf.SectionNamed(".text");
  const auto starts_text = [&](const ElfFile::Symbol& symbol) {
    return symbol.type == llvm::ELF::STT_FUNC && &elf.sections[symbol.section] == &text &&
           symbol.offset == 0;
  };
  const bool is_stripped =
      elf.SectionNamed(".symtab").size == 0 || std::ranges::none_of(elf.symbols, starts_text);
  if (is_stripped && named_bytes < text.size) add(text.name, text.content, text.address);
  // The notes hold the build ID, which debug lines move.
  for (const ElfFile::Section& section : elf.sections) {
    if ((section.flags & llvm::ELF::SHF_ALLOC) != 0 && section.type != llvm::ELF::SHT_NOTE)
      file.data += section.content;
  }
  return file;
}

absl::StatusOr<CodeFile> ReadObject(const ElfFile& elf) {
  GM_ASSIGN_OR_RETURN(CodeFile file,
                      elf.header.e_machine == llvm::ELF::EM_CUDA     ? ReadCubinKernels(elf)
                      : elf.header.e_machine == llvm::ELF::EM_AMDGPU ? ReadAmdKernels(elf)
                                                                     : ReadHostFunctions(elf));
  std::ranges::sort(file.kernels, {}, &MachineKernel::name);
  return file;
}

// Bitcode and the host's own entry hold no kernels. LLVM's reader needs an aligned copy.
absl::Status AddObject(const std::string& bytes, CodeFile& all) {
  if (!bytes.starts_with(llvm::ELF::ElfMagic)) return absl::OkStatus();
  GM_ASSIGN_OR_RETURN(const ElfFile elf, ElfFile::Parse(bytes));
  if (elf.header.e_machine != llvm::ELF::EM_CUDA && elf.header.e_machine != llvm::ELF::EM_AMDGPU)
    return absl::OkStatus();
  GM_ASSIGN_OR_RETURN(CodeFile file, ReadObject(elf));
  std::ranges::move(file.kernels, std::back_inserter(all.kernels));
  all.data += file.data;
  return absl::OkStatus();
}

// These two return the bundle's size.
absl::StatusOr<uint64_t> AddPlainBundle(llvm::StringRef bytes, CodeFile& all) {
  const llvm::DataExtractor data(bytes, /*IsLittleEndian=*/true, /*AddressSize=*/8);
  uint64_t at = llvm::StringRef(kOffloadBundleMagic).size();
  uint64_t end = 0;
  for (uint64_t left = data.getU64(&at); left > 0; --left) {
    const uint64_t offset = data.getU64(&at);
    const uint64_t size = data.getU64(&at);
    const uint64_t name_size = data.getU64(&at);
    if (name_size == 0 || name_size > bytes.size() - at || bytes.substr(offset).size() < size)
      return BadInput("it is a damaged offload bundle");
    at += name_size;
    end = std::max(end, offset + size);
    GM_RETURN_IF_ERROR(AddObject(bytes.substr(offset, size).str(), all));
  }
  return std::max(at, end);
}

absl::StatusOr<uint64_t> AddPackedBundle(llvm::StringRef bytes, CodeFile& all) {
  using llvm::object::CompressedOffloadBundle;
  constexpr uint64_t kMostUnpackedBytes = uint64_t{4} << 30;
  constexpr size_t kLongestHeader = 32;     // Of version 3. LLVM reads it without a check.
  constexpr uint64_t kMostRatio = 1 << 15;  // Zstandard takes 4 bytes for 128 KiB of one value.
  const auto damaged = [](llvm::Error error) {
    return BadInput("it is a damaged offload bundle: ", llvm::toString(std::move(error)));
  };
  if (bytes.size() < kLongestHeader) return damaged(llvm::createStringError("it is cut short"));
  auto header = CompressedOffloadBundle::CompressedBundleHeader::tryParse(bytes);
  if (!header) return damaged(header.takeError());
  if (header->UncompressedFileSize > kMostUnpackedBytes)
    return BadInput("it is an offload bundle of more than 4 GiB");
  if (header->UncompressedFileSize > kMostRatio * bytes.size())
    return damaged(llvm::createStringError("it cannot hold the size that it states"));
  bytes = bytes.take_front(header->FileSize.value_or(bytes.size()));
  auto unpacked = CompressedOffloadBundle::decompress(
      *llvm::MemoryBuffer::getMemBuffer(bytes, "", /*RequiresNullTerminator=*/false));
  if (!unpacked) return damaged(unpacked.takeError());
  GM_RETURN_IF_ERROR(AddPlainBundle((*unpacked)->getBuffer(), all).status());
  return std::max(bytes.size(), kPackedBundleStart.size());
}

// A linker puts the bundles of its object files one after another, with zeros between.
absl::StatusOr<CodeFile> ReadOffloadBundles(llvm::StringRef bytes) {
  CodeFile all;
  while (IsOffloadBundle(bytes)) {
    GM_ASSIGN_OR_RETURN(const uint64_t size, bytes.starts_with(kOffloadBundleMagic)
                                                 ? AddPlainBundle(bytes, all)
                                                 : AddPackedBundle(bytes, all));
    bytes = bytes.substr(size).ltrim('\0');
  }
  return all;
}

absl::StatusOr<CodeFile> ReadFatBinary(absl::string_view bytes) {
  namespace fs = std::filesystem;
  GM_ASSIGN_OR_RETURN(const fs::path tool, FindCudaTool(CudaTool::kCuobjdump));
  GM_ASSIGN_OR_RETURN(const TempDir scratch, TempDir::Create());
  GM_RETURN_IF_ERROR(WriteFileAtomically(scratch.path() / "code", bytes));
  GM_RETURN_IF_ERROR(RunTool({tool, "--extract-elf", "all", "code"}, scratch.path()).status());
  CodeFile all;
  for (const fs::path& path : PathsIn(scratch.path())) {
    if (path.extension() != ".cubin") continue;
    GM_ASSIGN_OR_RETURN(const std::string cubin, ReadFile(path));
    GM_RETURN_IF_ERROR(AddObject(cubin, all));
  }
  return all;
}

}  // namespace

CodeFormat FormatOfCode(const std::filesystem::path& path) {
  const auto mapped = llvm::MemoryBuffer::getFile(path.string(), /*IsText=*/false,
                                                  /*RequiresNullTerminator=*/false);
  if (!mapped) return CodeFormat::kOther;
  const llvm::StringRef bytes = (*mapped)->getBuffer();
  if (IsOffloadBundle(bytes) || bytes.starts_with(kFatBinaryMagic)) return CodeFormat::kDevice;
  constexpr size_t kMachineOffset = offsetof(llvm::ELF::Elf64_Ehdr, e_machine);
  if (!bytes.starts_with(llvm::ELF::ElfMagic) || bytes.size() < kMachineOffset + 2)
    return CodeFormat::kOther;
  const int machine = llvm::support::endian::read16le(bytes.data() + kMachineOffset);
  if (machine == llvm::ELF::EM_CUDA || machine == llvm::ELF::EM_AMDGPU) return CodeFormat::kDevice;
  const absl::StatusOr<ElfFile> elf = ElfFile::Parse(ViewOf(bytes));
  return elf.ok() && (HoldsCuda(*elf) || elf->SectionNamed(".hip_fatbin").size > 0)
             ? CodeFormat::kEmbedded
             : CodeFormat::kHost;
}

absl::StatusOr<CodeFile> ReadCodeFile(absl::string_view bytes) {
  const llvm::StringRef text(bytes.data(), bytes.size());
  if (IsOffloadBundle(text)) return ReadOffloadBundles(text);
  if (text.starts_with(kFatBinaryMagic)) return ReadFatBinary(bytes);
  if (text.starts_with("!<arch>\n"))
    return BadInput("it is a static library; unpack it into a folder with `ar x`, and give that");
  if (!text.starts_with(llvm::ELF::ElfMagic))
    return BadInput("it is not a cubin, a code object, a fat binary or an offload bundle");
  GM_ASSIGN_OR_RETURN(const ElfFile elf, ElfFile::Parse(bytes));
  if (HoldsCuda(elf)) return ReadFatBinary(bytes);
  const llvm::StringRef bundles = elf.SectionNamed(".hip_fatbin").content;
  return bundles.empty() ? ReadObject(elf) : ReadOffloadBundles(bundles);
}

std::string HashOfKernel(const MachineKernel& kernel) {
  const KernelResources& resources = kernel.resources;
  return Sha256Hex(absl::StrCat(kernel.processor, " ", resources.registers.value_or(0), " ",
                                resources.spill_bytes.value_or(0), " ",
                                resources.shared_bytes.value_or(0), " ",
                                absl::StrJoin(kernel.parameter_bytes, ","), " ", kernel.code.size(),
                                " ", kernel.code, kernel.context));
}

KernelStatistics StatisticsOf(const MachineKernel& kernel) {
  const KernelResources& resources = kernel.resources;
  // Stored records count what is reserved.
  return {.registers = static_cast<int>(resources.registers.value_or(0)),
          .spill_bytes = resources.spill_bytes.value_or(0),
          .shared_bytes = resources.shared_bytes.value_or(0) + kernel.reserved_shared_bytes,
          .scalar_spill_bytes = resources.scalar_spill_bytes.value_or(0)};
}

std::string Demangled(const std::string& symbol) {
  if (!symbol.starts_with("_Z")) return symbol;
  const std::string name = llvm::demangle(symbol);
  return std::string(absl::StripPrefix(name, "void "));
}

}  // namespace gridmark::codegen
