#include "runners/trace/cubin_kernels.h"

#include <elf.h>
#include <re2/re2.h>

#include "absl/strings/str_cat.h"
#include "support/hash.h"

namespace gridmark::trace {
namespace {

constexpr std::string_view kTextPrefix = ".text.";

std::string_view Slice(std::string_view bytes, uint64_t at, uint64_t size) {
  return at > bytes.size() ? "" : bytes.substr(at, size);
}

// All zero if it lies outside.
template <typename T>
T ValueAt(std::string_view bytes, uint64_t at) {
  T value{};
  if (const std::string_view part = Slice(bytes, at, sizeof value); part.size() == sizeof value)
    part.copy(reinterpret_cast<char*>(&value), sizeof value);
  return value;
}

std::string_view NameAt(std::string_view table, uint64_t at) {
  const std::string_view rest = Slice(table, at, table.size());
  return rest.substr(0, rest.find('\0'));
}

using Sections = std::map<std::string_view, std::string_view>;

Sections SectionsOf(std::string_view bytes) {
  const auto file = ValueAt<Elf64_Ehdr>(bytes, 0);
  if (!bytes.starts_with(ELFMAG) || file.e_machine != EM_CUDA) return {};
  const auto header = [&](uint64_t index) {
    return ValueAt<Elf64_Shdr>(bytes, file.e_shoff + index * sizeof(Elf64_Shdr));
  };
  const auto content = [&](const Elf64_Shdr& section) {
    return section.sh_type == SHT_NOBITS ? "" : Slice(bytes, section.sh_offset, section.sh_size);
  };
  // Numbers that do not fit the file's header stand in that of the first section.
  const uint64_t count = file.e_shnum != 0 ? file.e_shnum : header(0).sh_size;
  const std::string_view names =
      content(header(file.e_shstrndx != SHN_XINDEX ? file.e_shstrndx : header(0).sh_link));
  Sections sections;
  for (uint64_t i = 0; i < std::min<uint64_t>(count, bytes.size() / sizeof(Elf64_Shdr)); ++i)
    sections.emplace(NameAt(names, header(i).sh_name), content(header(i)));
  return sections;
}

// .nv.info is a list of attributes. One format has a size, and that many bytes after it.
std::map<std::string_view, int64_t> FrameSizesOf(Sections& sections) {
  struct Attribute {
    uint8_t format;
    uint8_t kind;
    uint16_t size;
  };
  constexpr uint8_t kFormatWithSize = 4;
  constexpr uint8_t kFrameSizeOfSymbol = 0x11;
  std::map<std::string_view, int64_t> sizes;
  const std::string_view info = sections[".nv.info"];
  for (size_t at = 0; at < info.size();) {
    const auto attribute = ValueAt<Attribute>(info, at);
    at += sizeof attribute;
    if (attribute.format != kFormatWithSize) continue;
    const auto [index, size] = ValueAt<std::array<uint32_t, 2>>(info, at);
    at += attribute.size;
    if (attribute.kind != kFrameSizeOfSymbol) continue;
    const auto symbol = ValueAt<Elf64_Sym>(sections[".symtab"], index * sizeof(Elf64_Sym));
    sizes[NameAt(sections[".strtab"], symbol.st_name)] = size;
  }
  return sizes;
}

// Only ptxas 12.8 and later leave this note.
std::string AssemblerOf(Sections& sections) {
  static const RE2 kRelease("release [\\d.]+, V([\\d.]+)", RE2::Latin1);
  std::string version;
  return RE2::PartialMatch(sections[".note.nv.tkinfo"], kRelease, &version) ? "ptxas " + version
                                                                            : "";
}

}  // namespace

std::vector<Code> KernelsOfCubin(std::string_view bytes,
                                 absl::FunctionRef<bool(const std::string&)> is_wanted) {
  Sections sections = SectionsOf(bytes);
  const std::map<std::string_view, int64_t> frames = FrameSizesOf(sections);
  const std::string assembler = AssemblerOf(sections);
  std::vector<Code> kernels;
  for (const auto& [name, text] : sections) {
    if (!name.starts_with(kTextPrefix)) continue;
    Code code = {.symbol = std::string(name.substr(kTextPrefix.size())), .assembler = assembler};
    if (!is_wanted(code.symbol)) continue;
    std::string hashed(text);
    if (const auto constants = sections.find(".nv.constant2." + code.symbol);
        constants != sections.end()) {
      hashed += constants->second;
    }
    code.hash = Sha256Hex(hashed);
    if (const auto frame = frames.find(code.symbol); frame != frames.end())
      code.spill_bytes = frame->second;
    kernels.push_back(std::move(code));
  }
  return kernels;
}

}  // namespace gridmark::trace
