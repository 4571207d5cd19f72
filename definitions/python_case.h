// A case whose work and reference a Python function makes. docs/python.md describes it.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "definitions/json_fwd.h"
#include "definitions/model.h"
#include "support/json.h"

namespace gridmark {

// Values of PythonModel::problem.
inline constexpr char kSolExecBench[] = "sol-execbench";
inline constexpr char kFlashInferBench[] = "flashinfer-bench";

// What ModelFile::python holds. Paths start at the folder of the model's file.
struct PythonModel {
  Json params = Json::object();    // The function's arguments by name, or a problem's workload.
  Json options = Json::object();   // The table's `tolerance`, `rtol` and `atol`.
  std::vector<std::string> files;  // What it needs besides the modules that it imports.
  // If set, the model's file is the definition of a problem of this benchmark.
  std::string problem;
  std::string solution;  // Empty if the problem's reference is what is timed.
};
GM_DECLARE_JSON(PythonModel);

// Null unless the model is a Python function or a problem.
const ModelFile* PythonFileOf(const Model& model);

// What Program::python holds. Paths start at the generation's folder.
struct PythonProgram {
  // As in the model, but for the paths, those in a workload included. `files` has them all.
  PythonModel model;
  std::string file;
  std::string function;
  // Where the files came from. While they are unchanged there, they run there.
  std::string origin;
  // The name of a Python environment, or nothing for the default of the host that runs it.
  std::string environment;
  std::vector<std::string> flags;  // For the interpreter.
  std::map<std::string, std::string> variables;
  // Equal for programs of one function or one solution, which may share a process.
  std::string family;
};
GM_DECLARE_JSON(PythonProgram);

template <typename T>
absl::StatusOr<T> ParsePythonText(const std::string& text) {
  GM_ASSIGN_OR_RETURN(const Json json, ParseJson(text));
  return FromJson<T>(json);
}

}  // namespace gridmark
