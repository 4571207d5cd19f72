#include "experiments/repro/recipes.h"

#include <re2/re2.h>

#include <cstdlib>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "codegen/compilers/external/compiler_tools.h"
#include "codegen/compilers/triton/find_triton.h"
#include "codegen/lower/llc.h"
#include "codegen/nvidia/ptxas.h"
#include "definitions/kernel_model.h"
#include "experiments/repro/local_headers.h"
#include "experiments/repro/private_paths.h"
#include "support/file.h"
#include "support/json.h"
#include "support/resources.h"
#include "support/text_file.h"
#include "support/tools.h"

namespace gridmark {
namespace {

namespace fs = std::filesystem;
using RecipeWords = SideRecipe::Command;

std::string InInput(const std::string& name) { return RecipeSlot(kInputSlot) + "/" + name; }
std::string InOutput(const std::string& name) { return RecipeSlot(kOutputSlot) + "/" + name; }

const CompilerSpec& SpecOfSide(const ReproSide& side) {
  return side.config->compile->compiler_spec;
}

bool IsOfKind(const ReproSide& side, CompilerKind kind) {
  return side.config && SpecOfSide(side).kind == kind;
}

fs::path SourceOfSide(const ReproSide& side) {
  return fs::absolute(std::get<ModelFile>(side.config->model->source).path).lexically_normal();
}

// The value that the side's compiler saw. Empty if it was not set.
std::string VariableOfSide(const ReproSide& side, const std::string& name) {
  if (side.config && SpecOfSide(side).env.contains(name)) return SpecOfSide(side).env.at(name);
  const char* value = std::getenv(name.c_str());
  return value == nullptr ? "" : value;
}

// The programs that --dump-ir's command.txt runs. ShellCommand wrote its lines.
std::vector<RecipeWords> KeptCommandsOf(const ReproSide& side) {
  static const RE2 kWord(R"(((?:'[^']*'|\\'|[^\s'\\])+))", RE2::Latin1);
  static const RE2 kQuoting(R"('([^']*)'|\\('))", RE2::Latin1);
  const std::string script =
      side.dump.empty() ? "" : ReadFile(side.dump / "command.txt").value_or("");
  std::vector<RecipeWords> commands(1);
  std::string word;
  for (re2::StringPiece rest(script); RE2::FindAndConsume(&rest, kWord, &word);) {
    if (word == "&&") {
      commands.emplace_back();
      continue;
    }
    RE2::GlobalReplace(&word, kQuoting, R"(\1\2)");
    commands.back().push_back(word);
  }
  std::erase_if(commands, [](const RecipeWords& command) {
    return command.empty() || command[0] == "cd" || command[0] == "export";
  });
  return commands;
}

// The kept command that has a word which starts so. Empty if there is none.
RecipeWords KeptCommandWith(const ReproSide& side, const char* start) {
  for (const RecipeWords& command : KeptCommandsOf(side)) {
    if (std::ranges::any_of(command, [&](const auto& word) { return word.starts_with(start); }))
      return command;
  }
  return {};
}

RecipeWords KeptPtxas(const ReproSide& side) { return KeptCommandWith(side, "--gpu-name"); }
RecipeWords KeptLlc(const ReproSide& side) { return KeptCommandWith(side, "-mtriple="); }

// Adds a command whose program is `tool`. Of its files in `dump`, the first is read from `input` if
// that is given, and the others are in the output folder.
void AddRecipeCommand(const RecipeTool& tool, RecipeWords command, const fs::path& dump,
                      std::string input, SideRecipe& recipe) {
  if (std::ranges::count(recipe.tools, tool.slot, &RecipeTool::slot) == 0)
    recipe.tools.push_back(tool);
  command[0] = RecipeSlot(tool.slot);
  std::erase(command, "--verbose");
  for (std::string& word : command) {
    if (absl::StrContains(word, absl::string_view("\0", 1))) continue;
    if (dump.empty() || !word.starts_with(dump.string() + "/")) {
      word = WithoutPrivatePaths(word);
    } else {
      word = input.empty() ? InOutput(fs::path(word).filename()) : std::exchange(input, "");
    }
  }
  recipe.commands.push_back(std::move(command));
}

// The commands after LLVM: ptxas, or the linker of AMD's code objects.
absl::Status AddLastCommand(const ReproSide& side, RecipeWords ptxas, SideRecipe& recipe) {
  if (side.is_nvidia()) {
    const RecipeTool tool = ToolAt("ptxas", ptxas[0]);
    AddRecipeCommand(tool, std::move(ptxas), side.dump, "", recipe);
    return absl::OkStatus();
  }
  GM_ASSIGN_OR_RETURN(const fs::path linker, FindTool(codegen::OwnLlvmProgram("ld.lld")));
  AddRecipeCommand({"LLD", "ld.lld", "", linker},
                   {"", "-shared", InOutput("kernels.o"), "-o", InOutput(side.executable().binary)},
                   {}, "", recipe);
  return absl::OkStatus();
}

// Of a side that was compiled here: its ptxas with the flags that the user gave, or nothing.
absl::StatusOr<RecipeWords> NamedPtxas(const ReproSide& side) {
  if (RecipeWords kept = KeptPtxas(side); !kept.empty()) {
    kept.erase(std::ranges::find(kept, "--gpu-name"), kept.end());
    return kept;
  }
  const codegen::CompilerEnvironment environment(SpecOfSide(side));
  CompilerSpec spec = SpecOfSide(side);
  GM_RETURN_IF_ERROR(codegen::LocateBackEnds(spec));
  if (!spec.ptxas.empty() || spec.kind != CompilerKind::kTriton) return spec.ptxas;
  if (const char* path = std::getenv("TRITON_PTXAS_PATH")) return RecipeWords{path};
  GM_ASSIGN_OR_RETURN(const auto triton, codegen::FindTriton(spec, kQueryTimeoutSeconds));
  return RecipeWords{triton.package / "backends/nvidia/bin/ptxas"};
}

// The tool, and the command's words before its files. A cubin of CUDA 13 has a note with both.
absl::StatusOr<std::pair<RecipeTool, RecipeWords>> PtxasOfBinary(const ReproSide& side,
                                                                 const std::string& binary) {
  static const RE2 kNote(
      R"(\x00Cuda compilation tools, [^\x00]*, V([\d.]+)\x00[^\x00]*\x00([ -~]*))", RE2::Latin1);
  GM_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(side.folder / binary));
  std::string version;
  std::string noted;
  const std::string& compiler = side.generation.compiler.version;
  // Every identity ends with Gridmark's own ptxas, and Triton does not use that.
  if (!RE2::PartialMatch(bytes, kNote, &version, &noted) &&
      !RE2::PartialMatch(compiler, R"(, ptxas ([\d.]+))", &version) &&
      !RE2::PartialMatch(compiler, R"(, V([\d.]+))", &version) && !compiler.starts_with("Triton"))
    RE2::PartialMatch(compiler, R"( ptxas ([\d.]+))", &version);

  RecipeWords words;
  if (side.config) {
    GM_ASSIGN_OR_RETURN(words, NamedPtxas(side));
  }
  const bool is_named = !words.empty();
  if (!is_named) words = {codegen::FindPtxas().value_or("ptxas")};
  RecipeTool tool = ToolAt("ptxas", words[0]);
  if (!is_named && !version.empty() && version != tool.version)
    tool = {tool.slot, tool.name, version, ""};
  if (noted.empty() || !KeptPtxas(side).empty() || IsOfKind(side, CompilerKind::kBuiltin)) {
    words.insert(words.end(), {"--gpu-name", side.generation.target});
    return std::pair(tool, words);
  }
  RE2::GlobalReplace(&noted, "(^| )(-v|-lineinfo|-m 64)( true| |$)", " ");
  words = absl::StrSplit("ptxas " + absl::StrReplaceAll(noted, {{"-arch ", "--gpu-name "}}), ' ',
                         absl::SkipEmpty());
  return std::pair(tool, words);
}

// As AssemblePtx gives it to a ptxas that is older than the PTX says it needs. The versions are
// from the PTX ISA's "Release Notes": CUDA 12.0 has PTX 8.0, and 12.5 and 12.6 both have 8.5.
std::string PtxForRelease(std::string ptx, const std::string& release) {
  std::pair<int, int> newest;
  std::pair<int, int> stated;
  const RE2 directive(R"(\.version\s+(\d+)\.(\d+))", RE2::Latin1);
  if (!RE2::PartialMatch(release, R"(^(\d+)\.(\d+))", &newest.first, &newest.second) ||
      !RE2::PartialMatch(ptx, directive, &stated.first, &stated.second))
    return ptx;
  newest = {newest.first - 4, newest.second - (newest.first == 12 && newest.second >= 6 ? 1 : 0)};
  if (stated <= newest) return ptx;
  RE2::Replace(&ptx, directive, absl::StrCat(".version ", newest.first, ".", newest.second));
  if (newest < std::pair(8, 6))
    absl::StrReplaceAll({{"d.shared::cta.global", "d.shared::cluster.global"}}, &ptx);
  return ptx;
}

fs::path LlvmIrOfSide(const ReproSide& side) {
  if (IsOfKind(side, CompilerKind::kLlc)) return SourceOfSide(side);
  if (IsOfKind(side, CompilerKind::kClang) && !KeptLlc(side).empty())
    return side.dump / "kernels.ll";
  if (!IsOfKind(side, CompilerKind::kBuiltin)) return {};
  for (const fs::path& file : PathsIn(side.dump)) {
    if (file.string().ends_with("-optimized.ll")) return file;
  }
  return {};
}

// The built-in compiler keeps no command, and may have used no llc. That of its LLVM does the same.
absl::StatusOr<RecipeWords> RunLlcOfBuiltin(const ReproSide& side) {
  const codegen::CompilerEnvironment environment(SpecOfSide(side));
  CompilerSpec spec = SpecOfSide(side);
  if (spec.llc.empty()) spec.llc = {codegen::OwnLlvmProgram("llc")};
  GM_RETURN_IF_ERROR(codegen::LocateBackEnds(spec));
  GM_ASSIGN_OR_RETURN(const std::string ir, ReadFile(LlvmIrOfSide(side)));
  std::vector<RecipeWords> commands;
  GM_RETURN_IF_ERROR(codegen::RunLlc(spec.llc, ir, codegen::IrOrigin::kOwnRelease,
                                     *FindTarget(side.generation.target),
                                     codegen::KeptRuns{side.dump, &commands})
                         .status());
  return commands.back();
}

// Takes the flags that name folders of headers out of the command.
std::vector<fs::path> TakeIncludeFolders(const ReproSide& side, const fs::path& directory,
                                         RecipeWords& command) {
  std::vector<fs::path> folders;
  const auto add = [&](const std::string& list, char separator) {
    for (const absl::string_view folder : absl::StrSplit(list, separator, absl::SkipEmpty()))
      folders.push_back(directory / std::string(folder));
  };
  for (auto word = command.begin(); word != command.end();) {
    std::string folder;
    if (!RE2::FullMatch(*word, "(?:-I|-isystem|-iquote|--include-path|--system-include)=?(.*)",
                        &folder)) {
      ++word;
      continue;
    }
    const bool is_apart = folder.empty() && word + 1 != command.end();
    add(is_apart ? word[1] : folder, IsOfKind(side, CompilerKind::kNvcc) ? ',' : '\0');
    word = command.erase(word, word + (is_apart ? 2 : 1));
  }
  for (const char* name : {"CPATH", "CPLUS_INCLUDE_PATH"}) add(VariableOfSide(side, name), ':');
  return folders;
}

// Empty if the compiler does not tell.
std::string DependenciesOf(const ReproSide& side, RecipeWords command, const fs::path& directory) {
  const codegen::CompilerEnvironment environment(SpecOfSide(side));
  const auto output = std::ranges::find(command, "-o");
  if (output == command.end()) return "";
  *command.erase(output) = "-M";
  for (const char* flag : {"-S", "-ptx", "-emit-llvm"}) std::erase(command, flag);
  return RunTool(command, directory).value_or("");
}

// Points the command of clang or nvcc at copies of the user's files.
absl::Status GatherSources(const ReproSide& side, RecipeWords& command, SideRecipe& recipe) {
  const fs::path directory = fs::absolute(fs::path(".") / SpecOfSide(side).directory);
  const std::string dependencies = DependenciesOf(side, command, directory);
  LocalHeaders headers(TakeIncludeFolders(side, directory, command), dependencies, directory);
  GM_RETURN_IF_ERROR(headers.Add(SourceOfSide(side)).status());
  const std::string stand_ins = side.dump / "last";
  for (size_t i = 1; i < command.size(); ++i) {
    std::string& word = command[i];
    std::error_code ignored;
    if (word == "--cuda-path=" + side.dump.string()) {
      word = "--cuda-path=" + RecipeSlot(kOutputSlot);
    } else if (word.starts_with("--cuda-path=")) {
      recipe.cuda_home = directory / word.substr(word.find('=') + 1);
      word = "--cuda-path=" + RecipeSlot("CUDA_HOME");
    } else if (word == stand_ins) {
      for (const fs::path& file : PathsIn(word)) recipe.files["last" / file.filename()] = "";
      word = InInput("last");
    } else if ((i + 1 == command.size() || command[i - 1] == "-include") &&
               fs::is_regular_file(directory / word, ignored)) {
      GM_ASSIGN_OR_RETURN(const std::string name, headers.Add(directory / word));
      word = InInput(name);
    }
  }
  recipe.files.insert(headers.files().begin(), headers.files().end());
  return absl::OkStatus();
}

}  // namespace

std::string ComparablePtx(const ReproSide& side) {
  std::string all;
  for (const auto& [binary, ptx] : BinariesOf(side.executable())) {
    if (ptx.empty()) return "";
    all += PtxForRelease(PublicPtx(ReadFile(side.folder / ptx).value_or("")), "11.0");
  }
  return all;
}

std::string ComparableLlvmIr(const ReproSide& side) {
  const fs::path file = LlvmIrOfSide(side);
  return file.empty() ? "" : PublicLlvmIr(ReadFile(file).value_or(""));
}

SideRecipe RecipeOfBinary(const ReproSide& side) {
  SideRecipe recipe;
  for (const auto& [binary, ptx] : BinariesOf(side.executable())) {
    recipe.files[binary] = PublicBinary(ReadFile(side.folder / binary).value_or(""));
    if (!ptx.empty()) recipe.files[ptx] = PublicPtx(ReadFile(side.folder / ptx).value_or(""));
    recipe.commands.push_back({"cp", InInput(binary), InOutput(binary)});
  }
  return recipe;
}

absl::StatusOr<SideRecipe> RecipeOfPtx(const ReproSide& side) {
  SideRecipe recipe = {.input = ReproInput::kPtx};
  for (const auto& [binary, ptx] : BinariesOf(side.executable())) {
    if (ptx.empty()) return BadInput("its compiler gave no PTX");
    GM_ASSIGN_OR_RETURN(auto ptxas, PtxasOfBinary(side, binary));
    auto& [tool, command] = ptxas;
    GM_ASSIGN_OR_RETURN(const std::string text, ReadFile(side.folder / ptx));
    recipe.files[ptx] = PtxForRelease(PublicPtx(text), tool.version);
    command.insert(command.end(), {InInput(ptx), "-o", InOutput(binary)});
    AddRecipeCommand(tool, command, {}, "", recipe);
  }
  return recipe;
}

absl::StatusOr<SideRecipe> RecipeOfLlvmIr(const ReproSide& side) {
  if (LlvmIrOfSide(side).empty()) return BadInput("its LLVM IR is not known");
  RecipeWords llc = KeptLlc(side);
  RecipeWords ptxas = KeptPtxas(side);
  if (IsOfKind(side, CompilerKind::kBuiltin)) {
    GM_ASSIGN_OR_RETURN(llc, RunLlcOfBuiltin(side));
  }
  if (side.is_nvidia() && ptxas.empty()) {
    GM_ASSIGN_OR_RETURN(std::tie(std::ignore, ptxas),
                        PtxasOfBinary(side, side.executable().binary));
    ptxas.insert(ptxas.end(), {InOutput("kernels.ptx"), "-o", InOutput(side.executable().binary)});
  }
  if (llc.empty()) return BadInput("the command of its llc is not known");
  SideRecipe recipe = {.input = ReproInput::kLlvmIr};
  GM_ASSIGN_OR_RETURN(const std::string ir, ReadFile(side.dump / "module.ll"));
  recipe.files["kernels.ll"] = PublicLlvmIr(ir);
  AddRecipeCommand(ToolAt("llc", llc[0]), llc, side.dump, InInput("kernels.ll"), recipe);
  GM_RETURN_IF_ERROR(AddLastCommand(side, ptxas, recipe));
  return recipe;
}

absl::StatusOr<SideRecipe> RecipeOfSource(const ReproSide& side) {
  const std::vector<RecipeWords> kept = KeptCommandsOf(side);
  if (kept.empty()) return BadInput("the commands of its compiler are not known");
  SideRecipe recipe = {.input = ReproInput::kSource};
  RecipeWords front = kept[0];
  GM_RETURN_IF_ERROR(GatherSources(side, front, recipe));
  // A launcher such as ccache comes before the compiler.
  while (!front[1].starts_with('-')) front.erase(front.begin());
  GM_ASSIGN_OR_RETURN(const fs::path program, FindTool(front[0], SpecOfSide(side).directory));
  const RecipeTool compiler =
      ToolAt(IsOfKind(side, CompilerKind::kNvcc) ? "nvcc" : "clang", program);
  AddRecipeCommand(compiler, front, side.dump, "", recipe);
  if (const RecipeWords llc = KeptLlc(side); !llc.empty()) {
    AddRecipeCommand(ToolAt("llc", llc[0]), llc, side.dump, InOutput("kernels.ll"), recipe);
  } else if (!side.is_nvidia()) {
    AddRecipeCommand(compiler, kept.back(), side.dump, "", recipe);
  } else if (IsOfKind(side, CompilerKind::kClang)) {
    std::ranges::replace(recipe.commands[0], InOutput("kernels.s"), InOutput("kernels.ptx"));
  }
  GM_RETURN_IF_ERROR(AddLastCommand(side, KeptPtxas(side), recipe));
  return recipe;
}

absl::StatusOr<SideRecipe> RecipeOfTriton(const ReproSide& side) {
  if (side.program().compile_only) return BadInput("the kernel has no launch");
  const codegen::CompilerEnvironment environment(SpecOfSide(side));
  CompilerSpec spec = SpecOfSide(side);
  GM_RETURN_IF_ERROR(codegen::LocateBackEnds(spec));
  GM_ASSIGN_OR_RETURN(const auto triton, codegen::FindTriton(spec, kQueryTimeoutSeconds));
  RecipeWords extract = triton.command;
  std::ranges::replace(extract, (ResourceDir("triton") / "gridmark_compile.py").string(),
                       (ResourceDir("repro") / "gridmark_extract.py").string());
  const std::string request = side.dump / "request.json";
  GM_ASSIGN_OR_RETURN(const TempDir written, TempDir::Create());
  RecipeWords command = extract;
  command.insert(command.end(), {"--write", request, written.path()});
  GM_ASSIGN_OR_RETURN(const std::string printed, RunTool(command, spec.directory));
  GM_ASSIGN_OR_RETURN(const Json json, ParseJson(printed.substr(printed.rfind("\n[") + 1)));
  GM_ASSIGN_OR_RETURN(RecipeWords options, FromJson<RecipeWords>(json));
  std::ranges::transform(options, options.begin(), WithoutPrivatePaths);

  SideRecipe recipe = {.input = ReproInput::kTriton};
  for (const fs::path& file : PathsIn(written.path())) {
    GM_ASSIGN_OR_RETURN(const std::string text, ReadFile(file));
    recipe.files[file.filename()] = WithoutPrivatePaths(text);
  }
  recipe.tools = {{"PYTHON", "python3", "Triton " + VersionNumberIn(triton.version), extract[0]}};
  if (spec.ptxas.empty() && std::getenv("TRITON_PTXAS_PATH") != nullptr)
    spec.ptxas = {std::getenv("TRITON_PTXAS_PATH")};
  if (side.is_nvidia() && !spec.ptxas.empty()) {
    recipe.tools.push_back(ToolAt("ptxas", spec.ptxas[0]));
    recipe.variables = {{"TRITON_PTXAS_PATH", RecipeSlot("PTXAS")},
                        {"TRITON_PTXAS_BLACKWELL_PATH", RecipeSlot("PTXAS")}};
    for (size_t i = 1; i < spec.ptxas.size(); ++i)
      absl::StrAppend(&recipe.variables["PTXAS_OPTIONS"], i > 1 ? " " : "",
                      WithoutPrivatePaths(spec.ptxas[i]));
  }
  recipe.commands = {
      {RecipeSlot("PYTHON"), "-B", "driver.py", RecipeSlot(kSideSlot), InInput("kernel.py")}};
  extract.insert(extract.end(),
                 {"--try", request, InInput("kernel.py"), InOutput(side.executable().binary)});
  recipe.commands_without_gpu = {extract};
  for (RecipeWords* words : {&recipe.commands[0], &recipe.commands_without_gpu[0]})
    words->insert(words->end(), options.begin(), options.end());
  return recipe;
}

}  // namespace gridmark
