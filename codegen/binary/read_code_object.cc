// LLVM's "User Guide for AMDGPU Backend" has the metadata and the kernel descriptor.
#include <set>

#include "codegen/binary/elf_file.h"
#include "llvm/BinaryFormat/MsgPackDocument.h"
#include "llvm/Support/Endian.h"

namespace gridmark::codegen {
namespace {

using llvm::msgpack::DocNode;

// Where a kernel descriptor has the distance to its code.
constexpr size_t kEntryDistanceOffset = 16;
constexpr size_t kEntryDistanceBytes = 8;
// What clang says of a kernel that has no launch bounds.
constexpr int64_t kDefaultMostThreads = 1024;

DocNode* FieldOf(DocNode& node, llvm::StringRef key) {
  if (!node.isMap()) return nullptr;
  const auto found = node.getMap().find(key);
  return found == node.getMap().end() ? nullptr : &found->second;
}

std::optional<int64_t> CountIn(DocNode* node) {
  if (node == nullptr || node->getKind() != llvm::msgpack::Type::UInt) return std::nullopt;
  return std::min<uint64_t>(node->getUInt(), INT32_MAX);
}

llvm::StringRef TextIn(DocNode* node) {
  return node != nullptr && node->isString() ? node->getString() : "";
}

// LLVM's document aborts when it has to order keys that are lists or maps.
bool HasOnlyTextKeys(llvm::StringRef bytes) {
  using llvm::msgpack::Type;
  struct Level {
    uint64_t left;
    bool is_map;
  };
  llvm::msgpack::Reader reader(bytes);
  for (std::vector<Level> open = {{1, false}}; !open.empty();) {
    if (open.back().left == 0) {
      open.pop_back();
      continue;
    }
    const bool is_key = open.back().left-- % 2 == 0 && open.back().is_map;
    llvm::msgpack::Object item;
    if (!llvm::expectedToOptional(reader.read(item)).value_or(false)) return false;
    if (is_key && item.Kind != Type::String) return false;
    if (item.Kind == Type::Array) open.push_back({item.Length, false});
    if (item.Kind == Type::Map) open.push_back({2 * item.Length, true});
  }
  return true;
}

std::vector<DocNode> ListIn(DocNode* node) {
  if (node == nullptr || !node->isArray()) return {};
  return {node->getArray().begin(), node->getArray().end()};
}

// Copies a function's code. It finds data and other functions with `s_getpc_b64` and an `s_add_u32`
// of their distance, which moves with the lengths of symbols and with its neighbours. So the
// distance is cleared, and what lies there is added to the kernel's context.
class PlaceIndependentCode {
 public:
  PlaceIndependentCode(const ElfFile& elf, MachineKernel& kernel)
      : elf_(elf), context_(kernel.context), called_code_(kernel.callees) {}

  std::string Of(size_t section, uint64_t offset) {
    std::string code = CopyOne(section, offset);
    while (!callees_.empty()) {
      const auto [own_section, own_offset] = callees_.back();
      callees_.pop_back();
      const std::string callee = CopyOne(own_section, own_offset);
      context_ += callee;
      called_code_ += callee;
    }
    return code;
  }

 private:
  static bool IsGetPc(uint32_t word) {
    const uint32_t opcode = word & 0xFF80FFFF;  // Without the register.
    return opcode == 0xBE801C00 || opcode == 0xBE801F00 || opcode == 0xBE804700;  // GFX9, 10, 11.
  }
  static bool AddsLiteral(uint32_t word) {
    const uint32_t opcode = word & 0xFF80FF00;            // Without the registers.
    return opcode == 0x8000FF00 || opcode == 0x8200FF00;  // s_add_u32, s_addc_u32.
  }

  std::string CopyOne(size_t section, uint64_t offset) {
    constexpr size_t kMostBytesBetween = 12;
    std::string code = elf_.ContentFrom(section, offset).str();
    const auto word = [&](size_t at) {
      return at + 4 <= code.size() ? llvm::support::endian::read32le(&code[at]) : 0;
    };
    for (size_t pc = 4; pc < code.size(); pc += 4) {
      if (!IsGetPc(word(pc - 4))) continue;
      size_t add = pc;
      while (add < pc + kMostBytesBetween && !AddsLiteral(word(add))) add += 4;
      if (!AddsLiteral(word(add)) || add + 8 > code.size()) continue;
      const uint64_t target = pc + static_cast<int32_t>(word(add + 4));
      // The linker has yet to fill it in.
      if (target == pc && elf_.header.e_type == llvm::ELF::ET_REL) ReferToAll();
      if (target < code.size()) continue;  // A long branch.
      Refer(elf_.sections[section].address + offset + target);
      code.replace(add + 4, 4, 4, '\0');
      if (AddsLiteral(word(add + 8)) && add + 16 <= code.size()) code.replace(add + 12, 4, 4, '\0');
    }
    return code;
  }

  // Every function and variable that is no kernel's own.
  void ReferToAll() {
    if (std::exchange(has_all_, true)) return;
    std::set<llvm::StringRef> kernels;
    for (const ElfFile::Symbol& symbol : elf_.symbols) {
      if (symbol.name.ends_with(".kd")) kernels.insert({symbol.name, symbol.name.drop_back(3)});
    }
    for (const ElfFile::Symbol& symbol : elf_.symbols) {
      if ((symbol.type == llvm::ELF::STT_FUNC || symbol.type == llvm::ELF::STT_OBJECT) &&
          !kernels.contains(symbol.name))
        context_ += elf_.ContentFrom(symbol.section, symbol.offset);
    }
  }

  void Refer(uint64_t address) {
    const auto [place, is_new] = numbers_.try_emplace(address, numbers_.size());
    absl::StrAppend(&context_, "#", place->second);
    if (!is_new) return;
    for (const auto [index, section] : llvm::enumerate(elf_.sections)) {
      const uint64_t offset = address - section.address;
      if ((section.flags & llvm::ELF::SHF_ALLOC) == 0 || offset >= section.size) continue;
      if ((section.flags & llvm::ELF::SHF_EXECINSTR) != 0) {
        callees_.emplace_back(index, offset);
      } else if (section.name != ".got") {
        context_ += elf_.ContentFrom(index, offset).rtrim('\0');
      }
      return;
    }
  }

  const ElfFile& elf_;
  std::string& context_;
  std::string& called_code_;
  std::map<uint64_t, size_t> numbers_;  // Of addresses, in the order of their first use.
  std::vector<std::pair<size_t, uint64_t>> callees_;
  bool has_all_ = false;
};

// Kernels that were written in assembly often name no target in their metadata.
llvm::StringRef ProcessorOfHeader(const llvm::ELF::Elf64_Ehdr& header) {
  namespace elf = llvm::ELF;
  static const std::map<unsigned, llvm::StringRef> kProcessors = {
      {elf::EF_AMDGPU_MACH_AMDGCN_GFX906, "gfx906"},
      {elf::EF_AMDGPU_MACH_AMDGCN_GFX908, "gfx908"},
      {elf::EF_AMDGPU_MACH_AMDGCN_GFX90A, "gfx90a"},
      {elf::EF_AMDGPU_MACH_AMDGCN_GFX942, "gfx942"},
      {elf::EF_AMDGPU_MACH_AMDGCN_GFX950, "gfx950"},
      {elf::EF_AMDGPU_MACH_AMDGCN_GFX1030, "gfx1030"},
      {elf::EF_AMDGPU_MACH_AMDGCN_GFX1100, "gfx1100"},
      {elf::EF_AMDGPU_MACH_AMDGCN_GFX1101, "gfx1101"},
      {elf::EF_AMDGPU_MACH_AMDGCN_GFX1102, "gfx1102"},
      {elf::EF_AMDGPU_MACH_AMDGCN_GFX1150, "gfx1150"},
      {elf::EF_AMDGPU_MACH_AMDGCN_GFX1151, "gfx1151"},
      {elf::EF_AMDGPU_MACH_AMDGCN_GFX1200, "gfx1200"},
      {elf::EF_AMDGPU_MACH_AMDGCN_GFX1201, "gfx1201"},
      {elf::EF_AMDGPU_MACH_AMDGCN_GFX1250, "gfx1250"}};
  const auto found = kProcessors.find(header.e_flags & elf::EF_AMDGPU_MACH);
  return found == kProcessors.end() ? "an unnamed AMD GPU" : found->second;
}

void ReadFigures(DocNode& fields, MachineKernel& kernel) {
  const auto count = [&](const char* key) { return CountIn(FieldOf(fields, key)); };
  const int64_t scalar_spills = 4 * count(".sgpr_spill_count").value_or(0);
  kernel.resources = {.registers = count(".vgpr_count"),
                      .scalar_registers = count(".sgpr_count"),
                      .spill_bytes = 4 * count(".vgpr_spill_count").value_or(0) + scalar_spills,
                      .scalar_spill_bytes = scalar_spills,
                      .shared_bytes = count(".group_segment_fixed_size"),
                      .scratch_bytes = count(".private_segment_fixed_size")};
  kernel.lanes = count(".wavefront_size") == 32 ? 32 : 64;
  kernel.most_threads = count(".max_flat_workgroup_size").value_or(0);
  if (kernel.most_threads < kDefaultMostThreads) kernel.block_threads = kernel.most_threads;
  if (std::vector<DocNode> sizes = ListIn(FieldOf(fields, ".reqd_workgroup_size"));
      !sizes.empty()) {
    kernel.block_threads = 1;
    for (DocNode& size : sizes) {
      kernel.block_threads =
          std::min(kernel.block_threads * CountIn(&size).value_or(0), kDefaultMostThreads);
    }
  }
  for (DocNode& argument : ListIn(FieldOf(fields, ".args"))) {
    kernel.argument_offsets.push_back(CountIn(FieldOf(argument, ".offset")).value_or(0));
    if (TextIn(FieldOf(argument, ".value_kind")).starts_with("hidden_")) continue;
    kernel.parameter_bytes.push_back(CountIn(FieldOf(argument, ".size")).value_or(0));
  }
}

}  // namespace

absl::StatusOr<CodeFile> ReadAmdKernels(const ElfFile& elf) {
  llvm::msgpack::Document document;
  if (!HasOnlyTextKeys(elf.amd_metadata) ||
      !document.readFromBlob(elf.amd_metadata, /*Multi=*/false))
    return BadInput("the code object has no metadata of version 3 or later");
  // As in "amdgcn-amd-amdhsa--gfx942:xnack-".
  const llvm::StringRef target = TextIn(FieldOf(document.getRoot(), "amdhsa.target"));
  llvm::StringRef processor = target.substr(target.find("gfx")).split(':').first;
  if (processor.empty()) processor = ProcessorOfHeader(elf.header);
  std::map<llvm::StringRef, const ElfFile::Symbol*> symbols;
  CodeFile file;
  for (const ElfFile::Symbol& symbol : elf.symbols) {
    if (symbol.section != 0) symbols[symbol.name] = &symbol;
    // clang names one variable after a hash of the file's path and of the command line.
    if (symbol.type == llvm::ELF::STT_OBJECT && !symbol.name.ends_with(".kd") &&
        !symbol.name.starts_with("__hip_cuid_"))
      file.data += elf.ContentFrom(symbol.section, symbol.offset);
  }
  for (DocNode& fields : ListIn(FieldOf(document.getRoot(), "amdhsa.kernels"))) {
    const llvm::StringRef name = TextIn(FieldOf(fields, ".name"));
    const llvm::StringRef descriptor_name = TextIn(FieldOf(fields, ".symbol"));
    const ElfFile::Symbol* descriptor = symbols[descriptor_name];
    const ElfFile::Symbol* function = symbols[descriptor_name.rsplit('.').first];
    if (descriptor == nullptr || function == nullptr)
      return BadInput("the code object lacks the symbols of its kernel ", name.str());
    MachineKernel& kernel = file.kernels.emplace_back(
        MachineKernel{.name = name.str(), .backend = Backend::kHip, .processor = processor.str()});
    const llvm::StringRef settings = elf.ContentFrom(descriptor->section, descriptor->offset);
    kernel.context = (settings.take_front(kEntryDistanceOffset) +
                      settings.substr(kEntryDistanceOffset + kEntryDistanceBytes))
                         .str();
    kernel.code = PlaceIndependentCode(elf, kernel).Of(function->section, function->offset);
    ReadFigures(fields, kernel);
  }
  return file;
}

}  // namespace gridmark::codegen
