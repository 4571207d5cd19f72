// The tables and keys that name other programs: [compilers.NAME], and a model's `import`.
#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "definitions/compiler_kinds.h"
#include "suites/internal/tables.h"

namespace gridmark::internal {
namespace {

absl::StatusOr<std::vector<std::string>> ParseCommand(const Node& node) {
  std::vector<std::string> words;
  for (const Node& word : node.Items()) {
    GM_ASSIGN_OR_RETURN(words.emplace_back(), AsString(word));
  }
  if (words.empty() || words[0].empty()) return node.Error("'", node.key, "' must not be empty");
  return words;
}

// One string, or a list with a pass in each.
std::string ReadPipeline(TableReader& reader, const std::string& key) {
  std::vector<std::string> passes;
  reader.Strings(key, passes);
  return absl::StrJoin(passes, ",");
}

absl::StatusOr<StagePasses> ParsePasses(const Node& table) {
  StagePasses passes;
  TableReader reader(table, "passes");
  for (const char* stage : kPassStages) {
    if (std::string pipeline = ReadPipeline(reader, stage); !pipeline.empty()) {
      passes[stage] = std::move(pipeline);
    }
  }
  GM_RETURN_IF_ERROR(reader.Finish());
  return passes;
}

absl::StatusOr<std::string> ParseVariable(const Node& node) {
  if (node.key.empty() || node.key.find_first_of({"=\0", 2}) != std::string::npos)
    return node.Error("'", node.key, "' cannot be the name of an environment variable");
  if (node.kind == Node::Kind::kInteger) return absl::StrCat(node.integer);
  return AsString(node);
}

absl::Status CheckKeysOfKind(const Node& table, CompilerKind kind) {
  for (const Node& node : table.children) {
    if (node.key == "kind" || node.key == "depends" || node.key == "env" ||
        InfoOf(kind).Takes(node.key))
      continue;
    return node.Error("'", node.key, "' does not apply to kind = \"",
                      std::string(InfoOf(kind).name()), "\"");
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status ParseImport(const Node& node, ModelFile& file) {
  const bool is_chain = !node.children.empty() && node.children[0].kind == Node::Kind::kArray;
  for (const Node& step : is_chain ? node.Items() : absl::MakeConstSpan(&node, 1)) {
    GM_ASSIGN_OR_RETURN(std::vector<std::string> command, ParseCommand(step));
    const auto reads = [](const std::string& word) { return absl::StrContains(word, "{input}"); };
    if (command.size() < 2 || std::ranges::none_of(command, reads)) {
      return step.Error("'import' is a list of a program and its arguments, {input} among them");
    }
    file.import.push_back(std::move(command));
  }
  file.import_directory = node.Resolve(".").string();
  return absl::OkStatus();
}

absl::StatusOr<CompilerSpec> ParseCompiler(const Node& table) {
  if (table.key == kBuiltinCompiler) return table.Error("'builtin' cannot be declared again");
  TableReader reader(table, absl::StrCat("[compilers.", table.key, "]"));
  CompilerKind kind = CompilerKind::kCommand;
  reader.Choice("kind", kind, {kCompilerKindNames.begin(), kCompilerKindNames.end()});
  CompilerSpec spec = DefaultCompilerSpec(kind);
  spec.directory = table.Resolve(".").string();
  if (const Node* node = reader.Find("command")) reader.Assign(spec.command, ParseCommand(*node));
  if (const Node* node = reader.Find("version_command")) {
    reader.Assign(spec.version_command, ParseCommand(*node));
  }
  reader.Strings("depends", spec.depends);
  spec.pipeline = ReadPipeline(reader, "pipeline");
  reader.String("transform", spec.transform);
  if (const Node* node = reader.Find("passes")) reader.Assign(spec.passes, ParsePasses(*node));
  reader.Strings("plugins", spec.plugins);
  if (const Node* node = reader.Find("llc")) reader.Assign(spec.llc, ParseCommand(*node));
  if (const Node* node = reader.Find("ptxas")) reader.Assign(spec.ptxas, ParseCommand(*node));
  for (const Node& variable : reader.Entries("env"))
    reader.Assign(spec.env[variable.key], ParseVariable(variable));
  GM_RETURN_IF_ERROR(reader.Finish());
  GM_RETURN_IF_ERROR(CheckKeysOfKind(table, spec.kind));
  if (InfoOf(kind).Takes("command") && spec.command.empty()) {
    return table.Error("[compilers.", table.key, "] needs a 'command', or another 'kind'");
  }
  return spec;
}

}  // namespace gridmark::internal
