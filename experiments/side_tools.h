// A side that is one program of a tool chain, such as an llc, or a Python environment.
#pragma once

#include <optional>
#include <string>

#include "definitions/matrix.h"

namespace gridmark {

struct SideTool {
  CompilerKind kind;  // kNvcc, kClang, kLlc, kPtxas or kPython.
  std::string path;   // Absolute, or the name of the kind for its usual program.
  std::vector<std::string> flags = {};
};

// What a path, or a name in PATH, is by its name: "llc-19" and "old/bin/llc" are an llc.
std::optional<SideTool> FindSideTool(const std::string& name);

// The generation's compile config with the tool in its place in the chain. Nothing if it has none
// there, as ptxas has none for AMD.
std::optional<CompileConfig> WithSideTool(const SideTool& tool, const GenerationConfig& generation);

}  // namespace gridmark
