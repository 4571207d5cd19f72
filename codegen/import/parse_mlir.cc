#include "codegen/import/parse_mlir.h"

#include "absl/strings/match.h"
#include "codegen/import/parse_advice.h"
#include "codegen/internal/context.h"
#include "llvm/Support/SourceMgr.h"
#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/Parser/Parser.h"
#include "support/file.h"
#include "support/text_file.h"

namespace gridmark::codegen {
namespace {

// MLIR's parser recurses, so deeper brackets could overflow the stack.
constexpr int kMaxNesting = 200;

absl::Status CheckNesting(const std::string& path, absl::string_view text) {
  int depth = 0;
  int line = 1;
  bool in_string = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '\n') {
      ++line;
    } else if (c == '"') {
      in_string = !in_string;
    } else if (in_string) {
      if (c == '\\') ++i;
    } else if (c == '/' && absl::StartsWith(text.substr(i), "//")) {
      i = std::min(text.find('\n', i), text.size()) - 1;
    } else if (c == '(' || c == '[' || c == '{' || c == '<') {
      if (++depth > kMaxNesting) {
        return BadInput(path, ":", line, ": brackets nest deeper than ", kMaxNesting, " levels");
      }
    } else if (c == ')' || c == ']' || c == '}' || (c == '>' && i > 0 && text[i - 1] != '-')) {
      depth = std::max(depth - 1, 0);
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<mlir::OwningOpRef<ModuleOp>> ParseMlirFile(mlir::MLIRContext* context,
                                                          const std::string& path) {
  GM_ASSIGN_OR_RETURN(const std::string content, ReadLogFile(path));
  if (!mlir::isBytecode(llvm::MemoryBufferRef(content, path))) {
    GM_RETURN_IF_ERROR(CheckNesting(path, content));
  }
  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBuffer(content, path), {});
  mlir::OwningOpRef<ModuleOp> module;
  absl::Status status = CaptureDiagnostics(context, [&] {
    module = mlir::parseSourceFile<ModuleOp>(sources, context);
    return mlir::success(static_cast<bool>(module));
  });
  if (status.ok()) return module;
  if (const std::string advice = AdviceOnParseError(status.message(), content); !advice.empty()) {
    status = BadInput(status.message(), "\n", advice);
  }
  return absl::StrContains(status.message(), path) ? status : WithContext(path, status);
}

absl::StatusOr<mlir::OwningOpRef<ModuleOp>> ParseUnverified(mlir::MLIRContext& context,
                                                            const std::filesystem::path& generic) {
  context.allowUnregisteredDialects();
  mlir::OwningOpRef<ModuleOp> module;
  GM_RETURN_IF_ERROR(CaptureDiagnostics(&context, [&] {
    module = mlir::parseSourceFile<ModuleOp>(
        generic.string(), mlir::ParserConfig(&context, /*verifyAfterParse=*/false));
    return mlir::success(static_cast<bool>(module));
  }));
  return module;
}

absl::Status WriteGenericForm(ModuleOp module, const std::filesystem::path& path) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  module.print(stream, mlir::OpPrintingFlags().enableDebugInfo().printGenericOpForm());
  return WriteFileAtomically(path, text);
}

}  // namespace gridmark::codegen
