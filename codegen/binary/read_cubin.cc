// NVIDIA does not document cubins. The numbers here are those that `cuobjdump -elf` gives names to.
#include <set>

#include "absl/strings/str_join.h"
#include "codegen/binary/elf_file.h"
#include "llvm/Support/DataExtractor.h"

namespace gridmark::codegen {
namespace {

constexpr int kEntrySymbol = 0x10;  // STO_CUDA_ENTRY
// From sm_90 on, a kernel's shared section starts with the driver's own part.
constexpr int64_t kReservedSharedBytes = 1024;

// The EIATTR_ numbers in a .nv.info section, and the words that follow each.
enum Attribute : uint8_t {
  kMaxThreads = 0x05,        // x, y and z.
  kRequiredThreads = 0x10,   // Likewise.
  kFrameBytes = 0x11,        // A symbol's number and a count.
  kStackBytes = 0x12,        // Likewise, with the frames of the functions that it calls.
  kParameterInfo = 0x17,     // The position is at byte 4, and the size in the last bits.
  kRegisters = 0x2F,         // A symbol's number and a count.
  kBlocksPerCluster = 0x3D,  // x, y and z.
};
constexpr int kParameterBytesShift = 18;

using AttributeWords = std::array<uint32_t, 3>;

// Each is a format, a number and two bytes, which in one format count the bytes that follow.
std::vector<std::pair<uint8_t, AttributeWords>> AttributesOf(llvm::StringRef section) {
  constexpr uint8_t kFormatWithSize = 4;
  const llvm::DataExtractor data(section, /*IsLittleEndian=*/true, /*AddressSize=*/8);
  std::vector<std::pair<uint8_t, AttributeWords>> attributes;
  for (uint64_t at = 0; at + 4 <= section.size();) {
    const uint8_t format = data.getU8(&at);
    const uint8_t attribute = data.getU8(&at);
    const uint16_t size = data.getU16(&at);
    if (format != kFormatWithSize) continue;
    uint64_t next = std::exchange(at, at + size);
    attributes.push_back({attribute, {data.getU32(&next), data.getU32(&next), data.getU32(&next)}});
  }
  return attributes;
}

int CapabilityOf(const llvm::ELF::Elf64_Ehdr& header) {
  const bool is_old = header.e_ident[llvm::ELF::EI_ABIVERSION] <= llvm::ELF::ELFABIVERSION_CUDA_V1;
  return (header.e_flags >> (is_old ? 0 : llvm::ELF::EF_CUDA_SM_OFFSET)) & llvm::ELF::EF_CUDA_SM;
}

// Only separate compilation leaves functions in sections of their own.
void AppendCallees(const ElfFile& elf, size_t section, std::string& context) {
  std::vector<size_t> open = {section};
  for (std::set<size_t> seen = {section}; !open.empty();) {
    const ElfFile::Section& caller = elf.sections[open.back()];
    open.pop_back();
    for (const size_t number : caller.referred) {
      if (number >= elf.symbols.size() || elf.symbols[number].type != llvm::ELF::STT_FUNC) continue;
      const ElfFile::Symbol& callee = elf.symbols[number];
      if (callee.section == 0) {
        context += callee.name;
      } else if (seen.insert(callee.section).second) {
        context += elf.sections[callee.section].content;
        open.push_back(callee.section);
      }
    }
  }
}

void ReadOwnAttributes(llvm::StringRef section, MachineKernel& kernel) {
  for (const auto& [attribute, words] : AttributesOf(section)) {
    if (attribute == kRequiredThreads || (attribute == kMaxThreads && kernel.block_threads == 0))
      kernel.block_threads = static_cast<uint32_t>(words[0] * words[1] * words[2]);
    if (attribute == kBlocksPerCluster) kernel.context += absl::StrJoin(words, "x");
    if (attribute != kParameterInfo) continue;
    const size_t position = words[1] & 0xFFFF;
    kernel.parameter_bytes.resize(std::max(kernel.parameter_bytes.size(), position + 1));
    kernel.parameter_bytes[position] = static_cast<int>(words[2] >> kParameterBytesShift);
  }
}

}  // namespace

absl::StatusOr<CodeFile> ReadCubinKernels(const ElfFile& elf) {
  std::map<std::pair<uint32_t, uint8_t>, int64_t> counts;  // By symbol and attribute.
  for (const auto& [attribute, words] : AttributesOf(elf.SectionNamed(".nv.info").content))
    counts[{words[0], attribute}] = words[1];
  const int capability = CapabilityOf(elf.header);
  CodeFile file;
  for (const auto [number, symbol] : llvm::enumerate(elf.symbols)) {
    if (symbol.type != llvm::ELF::STT_FUNC || (symbol.other & kEntrySymbol) == 0 ||
        symbol.section == 0)
      continue;
    MachineKernel& kernel = file.kernels.emplace_back(
        MachineKernel{.name = symbol.name.str(),
                      .backend = Backend::kCuda,
                      .processor = absl::StrCat("sm_", capability),
                      .code = elf.sections[symbol.section].content.str(),
                      .context = elf.SectionNamed(".nv.constant2." + symbol.name).content.str(),
                      .lanes = 32});
    AppendCallees(elf, symbol.section, kernel.callees);
    kernel.context += kernel.callees;
    ReadOwnAttributes(elf.SectionNamed(".nv.info." + symbol.name).content, kernel);
    KernelResources& resources = kernel.resources;
    if (counts.contains({number, kRegisters})) resources.registers = counts[{number, kRegisters}];
    // With recursion, the stack's size is all ones.
    const int64_t stack = counts[{number, kStackBytes}];
    resources.spill_bytes =
        std::max(counts[{number, kFrameBytes}], stack == UINT32_MAX ? 0 : stack);
    const auto shared = static_cast<int64_t>(
        std::min<uint64_t>(elf.SectionNamed(".nv.shared." + symbol.name).size, INT32_MAX));
    const bool has_reserve = capability >= 90 && shared >= kReservedSharedBytes;
    kernel.reserved_shared_bytes = has_reserve ? kReservedSharedBytes : 0;
    resources.shared_bytes = shared - kernel.reserved_shared_bytes;
  }
  for (const char* name : {".nv.global.init", ".nv.constant3"})
    file.data += elf.SectionNamed(name).content;
  return file;
}

}  // namespace gridmark::codegen
