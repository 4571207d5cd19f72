#include "codegen/import/foreign_format.h"

#include <re2/re2.h>

#include <cstring>

#include "absl/strings/match.h"
#include "definitions/onnx_file.h"
#include "support/file.h"
#include "support/text_file.h"

namespace gridmark::codegen {
namespace {

using namespace std::string_view_literals;

// From MLIR's "Bytecode Format". Its table of strings has each dialect's name, ended by a zero.
constexpr char kBytecodeMagic[] = "ML\xefR";

// Whether `position` is in a comment or a string.
bool IsQuoted(absl::string_view text, size_t position) {
  bool in_string = false;
  for (size_t i = text.rfind('\n', position) + 1; i < position; ++i) {
    if (text[i] == '"') in_string = !in_string;
    if (in_string && text[i] == '\\') ++i;
    if (!in_string && absl::StartsWith(text.substr(i), "//")) return true;
  }
  return in_string;
}

// What the one group of `pattern` is at its first match in code.
std::string FirstInCode(absl::string_view text, const RE2& pattern) {
  re2::StringPiece groups[2];
  for (size_t at = 0;
       pattern.Match({text.data(), text.size()}, at, text.size(), RE2::UNANCHORED, groups, 2);) {
    at = groups[0].data() - text.data();
    if (!IsQuoted(text, at)) return {groups[1].data(), groups[1].size()};
    at += groups[0].size();
  }
  return "";
}

// A little-endian number, or 0 beyond the end.
template <typename T>
int64_t NumberAt(absl::string_view content, int64_t position) {
  T number = 0;
  if (position >= 0 && position + sizeof(T) <= content.size())
    std::memcpy(&number, content.data() + position, sizeof(T));
  return number;
}

}  // namespace

std::string FirstForeignOp(absl::string_view text) {
  // In the generic form the name is quoted, and "(" follows. In the custom form no quote does.
  static const RE2 kOp(
      R"re(=\s*"?((?:stablehlo|chlo|vhlo|torch|torch_c|tm_tensor)\.[\w.]+)(?:"\(|[^"\w.]))re",
      RE2::Latin1);
  return FirstInCode(text, kOp);
}

// A FlatBuffer starts with the offset of its root table, and a table with the distance back to the
// list of its fields' offsets ("FlatBuffer Internals").
std::optional<absl::string_view> ModuleOfJaxExport(absl::string_view content) {
  // The place in that list of Exported.mlir_module_serialized, in JAX's serialization.fbs.
  constexpr int kModuleField = 30;
  const int64_t table = NumberAt<uint32_t>(content, 0);
  const int64_t fields = table - NumberAt<int32_t>(content, table);
  const int64_t field = table + NumberAt<uint16_t>(content, fields + kModuleField);
  const int64_t vector = field + NumberAt<uint32_t>(content, field);
  const absl::string_view module =
      absl::ClippedSubstr(content, vector + sizeof(uint32_t), NumberAt<uint32_t>(content, vector));
  return absl::StartsWith(module, kBytecodeMagic) ? std::optional(module) : std::nullopt;
}

std::optional<ForeignFormat> DetectForeignFormat(const std::filesystem::path& path) {
  if (absl::EndsWithIgnoreCase(path.string(), ".pt2")) return ForeignFormat::kPt2;
  if (IsOnnxFile(path)) return std::nullopt;
  const std::string content = ReadFile(path).value_or("");
  if (absl::StartsWith(content, kBytecodeMagic)) {
    const auto has = [&](std::string_view name) { return content.find(name) != content.npos; };
    if (has("\0stablehlo\0"sv) || has("\0chlo\0"sv) || has("\0vhlo\0"sv))
      return ForeignFormat::kStableHlo;
    return has("\0torch\0"sv) ? std::optional(ForeignFormat::kTorch) : std::nullopt;
  }
  if (ModuleOfJaxExport(content)) return ForeignFormat::kStableHlo;
  static const RE2 kTorchType(R"((!torch\.))", RE2::Latin1);
  if (!FirstInCode(content, kTorchType).empty()) return ForeignFormat::kTorch;
  if (absl::StrContains(FirstForeignOp(content), "hlo.")) return ForeignFormat::kStableHlo;
  return std::nullopt;
}

bool IsIreeInput(const ModelFile& file) {
  if (IsOnnxFile(file.path) || !file.import.empty()) return false;
  const std::string content = ReadLogFile(file.path).value_or("");
  if (const std::optional<ForeignFormat> format = DetectForeignFormat(file.path)) {
    const bool lacks_weights = absl::StrContains(content, "__elided__") ||
                               (absl::StrContains(content, "dense_resource<") &&
                                !absl::StrContains(content, "dialect_resources"));
    return format != ForeignFormat::kPt2 && !lacks_weights;
  }
  if (!file.parameters.empty()) return true;
  const std::string dialects = R"(util|flow|stream|hal|iree_\w+|tm_tensor|torch|stablehlo)";
  if (absl::StartsWith(content, kBytecodeMagic))
    return RE2::PartialMatch(content, RE2(R"(\x00(?:)" + dialects + R"()\x00)", RE2::Latin1));
  // An op in either form, a type or an attribute. The name of an attribute has "=" after it.
  static const RE2 kUse(R"re((?m)(?:(?:^|=)[ \t]*"?|[#!])((?:)re" + dialects +
                            R"re()\.[\w.]+)(?:"\(|[^"\w. ]| [^=]))re",
                        RE2::Latin1);
  return !FirstInCode(content, kUse).empty();
}

}  // namespace gridmark::codegen
