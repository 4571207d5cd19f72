#include "suites/generate/write_suite.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "suites/internal/generate/sweep_space.h"
#include "support/document.h"
#include "support/file.h"
#include "support/hash.h"
#include "support/json.h"

namespace gridmark {
namespace {

constexpr absl::string_view kGeneratedMark = "# Written by `gridmark generate`";
constexpr size_t kCaseHashDigits = 8;

// TOML allows no control character in a comment, and only UTF-8.
std::string TomlComment(absl::string_view text) {
  std::string line = Json::parse(DumpJson(Json(std::string(text)))).get<std::string>();
  std::ranges::replace_if(line, absl::ascii_iscntrl, ' ');
  return line.empty() ? "#" : "# " + line;
}

std::string WeightEntry(const CaseWeights& weights) {
  const auto append = [](std::string* text, const CaseWeights::value_type& weight) {
    absl::StrAppendFormat(text, "%s = %.16g", TomlKey(weight.first), weight.second);
  };
  return absl::StrCat("weight = { ", absl::StrJoin(weights, ", ", append), " }");
}

// The stored form of a shape has the suite's keys. Values that are the default are left out.
std::vector<std::string> ShapeEntries(const std::string& op, const Json& values) {
  std::vector<std::string> entries;
  for (const auto& [key, value] : values.items()) {
    const internal::Field* field = &internal::SweptField(op, key);
    if (!field->follows.empty() && values.contains(field->follows)) {
      if (values[field->follows] == value) continue;
    } else if (value.is_number() || value.is_boolean()) {
      if (!field->follows.empty()) field = &internal::SweptField(op, field->follows);
      if ((value.is_boolean() ? int64_t{value.get<bool>()} : value.get<int64_t>()) ==
          field->fallback)
        continue;
    }
    entries.push_back(absl::StrCat(key, " = ", DumpJson(value)));
  }
  return entries;
}

std::string OperationTables(const std::vector<GeneratedCase>& cases) {
  std::map<std::string, std::string> rows;
  for (const GeneratedCase& one : cases) {
    const Json shape = ShapeJson(one.shape);
    if (shape.is_null()) continue;
    const std::string& op = shape.begin().key();
    std::vector<std::string> entries = ShapeEntries(op, shape.front());
    if (!one.weights.empty()) entries.push_back(WeightEntry(one.weights));
    absl::StrAppend(&rows[op], "  { ", absl::StrJoin(entries, ", "), " },",
                    one.comment.empty() ? "" : "  " + TomlComment(one.comment), "\n");
  }
  std::string text;
  for (const auto& [op, list] : rows)
    absl::StrAppend(&text, "\n[models.", op, "]\nop = \"", op, "\"\nshapes = [\n", list, "]\n");
  return text;
}

std::filesystem::path MlirFolderOf(const std::filesystem::path& suite) {
  return suite.stem().string() + "-cases";
}

std::filesystem::path MlirFileOf(const std::filesystem::path& suite, const GeneratedCase& one) {
  return MlirFolderOf(suite) / (one.name + ".mlir");
}

void RemoveStaleFiles(const std::filesystem::path& folder, const std::set<std::string>& names) {
  for (const std::filesystem::path& file : PathsIn(folder)) {
    std::error_code ignored;
    if (!names.contains(file.stem().string()) && ReadUneditedCase(file))
      std::filesystem::remove(file, ignored);
  }
}

std::string FileTable(const std::filesystem::path& suite, const GeneratedCase& one) {
  std::string text = absl::StrCat("\n[models.", TomlKey(one.name), "]");
  if (!one.comment.empty()) absl::StrAppend(&text, "  ", TomlComment(one.comment));
  absl::StrAppend(&text, "\nfile = ", TomlString(MlirFileOf(suite, one).string()), "\n");
  if (!one.weights.empty()) absl::StrAppend(&text, WeightEntry(one.weights), "\n");
  return text;
}

}  // namespace

std::string TomlKey(const std::string& key) {
  const auto is_bare = [](char c) { return absl::ascii_isalnum(c) || c == '_' || c == '-'; };
  return !key.empty() && std::ranges::all_of(key, is_bare) ? key : TomlString(key);
}

std::vector<GeneratedCase> MergeEqualCases(std::vector<GeneratedCase> cases) {
  std::vector<GeneratedCase> merged;
  absl::flat_hash_map<std::string, size_t> places;
  for (GeneratedCase& one : cases) {
    const auto [place, is_new] = places.try_emplace(
        one.mlir.empty() ? DumpJson(ShapeJson(one.shape)) : one.name, merged.size());
    if (is_new) {
      merged.push_back(std::move(one));
      continue;
    }
    for (const auto& [workload, weight] : one.weights)
      merged[place->second].weights[workload] += weight;
  }
  return merged;
}

std::optional<GeneratedCase> ReadUneditedCase(const std::filesystem::path& file) {
  const std::string name = file.stem().string();
  const std::string hash = name.substr(name.rfind('_') + 1);
  if (file.extension() != ".mlir" || hash.size() != kCaseHashDigits) return std::nullopt;
  absl::StatusOr<std::string> text = ReadFile(file);
  if (!text.ok() || !Sha256Hex(*text).starts_with(hash)) return std::nullopt;
  return GeneratedCase{.mlir = *std::move(text), .name = name};
}

absl::Status CheckGeneratedSuitePath(const std::filesystem::path& path) {
  if (absl::AsciiStrToLower(path.extension().string()) != ".toml")
    return BadInput(path.string(), ": a suite's name must end in .toml");
  std::error_code ignored;
  if (!std::filesystem::exists(path, ignored)) return absl::OkStatus();
  GM_ASSIGN_OR_RETURN(const std::string text, ReadFile(path, kMaxTomlBytes));
  if (text.empty() || absl::StrContains(text, kGeneratedMark)) return absl::OkStatus();
  return BadInput(path.string(),
                  " was not generated, so it is not replaced; remove it, or name another");
}

absl::Status WriteGeneratedSuite(const std::filesystem::path& path,
                                 const std::vector<GeneratedCase>& cases,
                                 const std::string& heading, const std::string& tables) {
  GM_RETURN_IF_ERROR(CheckGeneratedSuitePath(path));
  std::string text =
      absl::StrCat(kGeneratedMark, ", which replaces it whole when it is run again.\n");
  for (const absl::string_view line : absl::StrSplit(heading, '\n'))
    absl::StrAppend(&text, TomlComment(line), "\n");
  absl::StrAppend(&text, "schema = 1\n", OperationTables(cases));
  std::set<std::string> names;
  for (const GeneratedCase& one : cases) {
    names.insert(one.mlir.empty() ? ShapeJson(one.shape).begin().key() : one.name);
    if (!one.mlir.empty()) text += FileTable(path, one);
  }
  absl::StrAppend(&text, "\n[groups]\ngenerated = [\n");
  for (const std::string& name : names) absl::StrAppend(&text, "  ", TomlString(name), ",\n");
  absl::StrAppend(&text, "]\n");
  if (!tables.empty()) absl::StrAppend(&text, "\n", tables);
  if (std::ssize(text) > kMaxTomlBytes) {
    return BadInput(path.string(), ": ", cases.size(), " cases are past a suite file's limit of ",
                    kMaxTomlBytes >> 20, " MiB");
  }
  for (const GeneratedCase& one : cases) {
    if (one.mlir.empty()) continue;
    GM_RETURN_IF_ERROR(WriteFileAtomically(path.parent_path() / MlirFileOf(path, one), one.mlir));
  }
  GM_RETURN_IF_ERROR(WriteFileAtomically(path, text));
  RemoveStaleFiles(path.parent_path() / MlirFolderOf(path), names);
  return absl::OkStatus();
}

}  // namespace gridmark
