#include "codegen/binary/elf_file.h"

#include "llvm/ADT/StringExtras.h"

namespace gridmark::codegen {
namespace {

using ElfReader = llvm::object::ELF64LEFile;

template <typename Relocation>
llvm::Error ReadReferred(llvm::Expected<llvm::ArrayRef<Relocation>> relocations,
                         ElfFile::Section& section) {
  if (!relocations) return relocations.takeError();
  for (const Relocation& relocation : *relocations)
    section.referred.push_back(relocation.getSymbol(/*isMips64EL=*/false));
  return llvm::Error::success();
}

llvm::Error ReadAmdMetadata(const ElfReader& reader, const ElfReader::Elf_Shdr& section,
                            llvm::StringRef& metadata) {
  llvm::Error error = llvm::Error::success();
  for (const auto& note : reader.notes(section, error)) {
    if (note.getType() == llvm::ELF::NT_AMDGPU_METADATA)
      metadata = note.getDescAsStringRef(std::max<uint64_t>(section.sh_addralign, 4));
  }
  return error;
}

}  // namespace

llvm::Error ElfFile::Read(llvm::StringRef bytes) {
  llvm::Expected<ElfReader> reader = ElfReader::create(bytes);
  if (!reader) return reader.takeError();
  std::memcpy(&header, bytes.data(), sizeof header);
  if (!header.checkMagic() || header.getFileClass() != llvm::ELF::ELFCLASS64)
    return llvm::createStringError("it is not 64-bit ELF");
  auto headers = reader->sections();
  if (!headers) return headers.takeError();
  sections.resize(std::max<size_t>(headers->size(), 1));
  const ElfReader::Elf_Shdr* table = nullptr;
  for (const auto [i, own] : llvm::enumerate(*headers)) {
    if (i == 0) continue;
    llvm::Expected<llvm::StringRef> name = reader->getSectionName(own);
    if (!name) return name.takeError();
    Section& section = sections[i];
    section = {*name,
               "",
               own.sh_type,
               own.sh_flags,
               own.sh_addr,
               own.sh_size,
               std::move(section.referred)};
    section_of_name_.emplace(*name, i);
    // NVIDIA has types of its own for memory that the file does not hold.
    const bool is_held = own.sh_type != llvm::ELF::SHT_NOBITS && !name->contains(".nv.shared") &&
                         *name != ".nv.global" && !name->starts_with(".nv.local");
    if (auto content = is_held ? reader->getSectionContents(own) : llvm::ArrayRef<uint8_t>()) {
      section.content = llvm::toStringRef(*content);
    } else {
      return content.takeError();
    }
    if (own.sh_type == llvm::ELF::SHT_SYMTAB ||
        (own.sh_type == llvm::ELF::SHT_DYNSYM && table == nullptr))
      table = &own;
    if (own.sh_type == llvm::ELF::SHT_NOTE && header.e_machine == llvm::ELF::EM_AMDGPU) {
      if (llvm::Error error = ReadAmdMetadata(*reader, own, amd_metadata)) return error;
    }
    if (own.sh_info == 0 || own.sh_info >= sections.size()) continue;
    if (own.sh_type == llvm::ELF::SHT_REL) {
      if (llvm::Error error = ReadReferred(reader->rels(own), sections[own.sh_info])) return error;
    } else if (own.sh_type == llvm::ELF::SHT_RELA) {
      if (llvm::Error error = ReadReferred(reader->relas(own), sections[own.sh_info])) return error;
    }
  }
  if (table == nullptr) return llvm::Error::success();
  auto entries = reader->symbols(table);
  if (!entries) return entries.takeError();
  auto names = reader->getStringTableForSymtab(*table);
  if (!names) return names.takeError();
  for (const auto& entry : *entries) {
    llvm::Expected<llvm::StringRef> name = entry.getName(*names);
    if (!name) return name.takeError();
    const size_t index = entry.st_shndx < sections.size() ? size_t{entry.st_shndx} : 0;
    const Symbol& symbol =
        symbols.emplace_back(Symbol{*name, entry.getType(), entry.st_other, index,
                                    entry.st_value - sections[index].address, entry.st_size});
    if (symbol.type == llvm::ELF::STT_FUNC || symbol.type == llvm::ELF::STT_OBJECT)
      extents_[{index, symbol.offset}] = symbol.size;
  }
  return llvm::Error::success();
}

absl::StatusOr<ElfFile> ElfFile::Parse(absl::string_view bytes) {
  ElfFile elf;
  if (llvm::Error error = elf.Read({bytes.data(), bytes.size()}))
    return BadInput("it is a damaged ELF file: ", llvm::toString(std::move(error)));
  return elf;
}

const ElfFile::Section& ElfFile::SectionNamed(const llvm::Twine& name) const {
  const auto found = section_of_name_.find(name.str());
  return sections[found == section_of_name_.end() ? 0 : found->second];
}

llvm::StringRef ElfFile::ContentFrom(size_t section, uint64_t offset) const {
  const llvm::StringRef rest = sections[section].content.substr(offset);
  const auto next = extents_.upper_bound({section, offset});
  if (next != extents_.begin()) {
    const auto& [place, size] = *std::prev(next);
    if (place.first == section && offset - place.second < size)
      return rest.take_front(size - (offset - place.second));
  }
  const bool is_last = next == extents_.end() || next->first.first != section;
  return is_last ? rest : rest.take_front(next->first.second - offset);
}

}  // namespace gridmark::codegen
