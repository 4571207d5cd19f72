// An ELF file's sections and symbols as plain values, and a reader for each vendor's.
#pragma once

#include <map>

#include "codegen/binary/machine_kernel.h"
#include "llvm/Object/ELF.h"

namespace gridmark::codegen {

// It points into the file's bytes.
struct ElfFile {
  struct Section {
    llvm::StringRef name;
    llvm::StringRef content;  // Empty if the file holds only its size.
    llvm::ELF::Elf64_Word type = 0;
    uint64_t flags = 0;
    uint64_t address = 0;
    uint64_t size = 0;
    std::vector<size_t> referred = {};  // The symbols that its relocations name, in their order.
  };
  struct Symbol {
    llvm::StringRef name;
    int type = 0;
    int other = 0;
    size_t section = 0;   // Zero if it lies in none.
    uint64_t offset = 0;  // In that section.
    uint64_t size = 0;
  };

  // A damaged file is an error.
  static absl::StatusOr<ElfFile> Parse(absl::string_view bytes);

  // An empty one if there is none.
  const Section& SectionNamed(const llvm::Twine& name) const;

  // The bytes from `offset` to the end of the symbol there, or else to the next symbol.
  llvm::StringRef ContentFrom(size_t section, uint64_t offset) const;

  llvm::ELF::Elf64_Ehdr header = {};
  std::vector<Section> sections;
  std::vector<Symbol> symbols;  // By their numbers.
  llvm::StringRef amd_metadata;

 private:
  llvm::Error Read(llvm::StringRef bytes);

  std::map<llvm::StringRef, size_t> section_of_name_;
  std::map<std::pair<size_t, uint64_t>, uint64_t> extents_;  // Symbols' sizes, by their places.
};

absl::StatusOr<CodeFile> ReadCubinKernels(const ElfFile& elf);
absl::StatusOr<CodeFile> ReadAmdKernels(const ElfFile& elf);

}  // namespace gridmark::codegen
