// Compiles a model and runs the result on given values: natively for the CPU, emulated for a GPU.
#pragma once

#include <random>

#include "codegen/compilers/compiler.h"
#include "tests/codegen/emulator/emulator.h"
#include "tests/testing/testing.h"

namespace gridmark {

using Array = std::vector<double>;
using Arrays = std::vector<Array>;

Model MatmulModel(const MatmulShape& shape);

GenerationConfig MakeGeneration(const std::string& name, Model model, CompileConfig config);

// Uniform integers in [-limit, limit].
Array SmallIntegers(int64_t count, std::mt19937& random, int limit = 3);

// C = A x B in exact arithmetic, for operands stored as `shape` says.
Array ExactMatmul(const MatmulShape& shape, const Array& a, const Array& b);

// The other operations by their definitions, in f64.
Array ExactConvolution(const ConvShape& s, const Array& image, const Array& filter);
Array ExactAttention(const AttentionShape& s, const Array& q, const Array& k, const Array& v);
Array ExactSoftmax(Array rows, int64_t cols);

class CompiledModel {
 public:
  // It has no dumped stages. Its binaries may be LLVM IR in files NAME.ll, and for a GPU must be.
  CompiledModel(Compilation compilation, absl::string_view target);
  CompiledModel() = default;

  // Dumping generates a CPU's code twice. A GPU's needs it, since the emulator runs the dumped IR.
  static absl::StatusOr<CompiledModel> Compile(const Model& model, const CompileConfig& config,
                                               bool dump_stages = true);
  static absl::StatusOr<CompiledModel> Compile(const std::string& mlir,
                                               const CompileConfig& config);

  const Program& program() const { return compilation_.program; }
  const std::vector<KernelStatistics>& kernels() const { return compilation_.statistics.kernels; }
  const Compilation& compilation() const { return compilation_; }
  const std::string& file(const std::string& path) const { return compilation_.files.at(path); }
  // The dumped stage whose name ends in `suffix`.
  std::string Stage(const std::string& suffix, const std::string& folder = "") const;

  // `inputs` fill the input, in-out and sample buffers in order. Returns the output and in-out
  // ones.
  absl::StatusOr<std::vector<Array>> Run(const std::vector<Array>& inputs,
                                         const emulator::Conditions& conditions = {}) const;
  absl::StatusOr<std::vector<Array>> RunReference(const std::vector<Array>& inputs) const;
  // Emulates other LLVM IR in place of the program's.
  absl::StatusOr<std::vector<Array>> RunEdited(const std::string& llvm_ir,
                                               const std::vector<Array>& inputs,
                                               const emulator::Conditions& conditions = {}) const;

 private:
  // Empty if there is a library to load.
  std::string IrOf(const Executable& executable, const std::string& folder = "") const;
  absl::StatusOr<std::vector<Array>> Execute(const Executable& executable,
                                             const std::string& llvm_ir,
                                             const std::vector<Array>& inputs,
                                             const emulator::Conditions& conditions) const;

  ScratchDir dir_;
  Compilation compilation_;
  int lanes_ = 0;
};

// For a shape that must compile.
CompiledModel CompileShape(const ModelSource& shape, const std::string& target,
                           const CompileOptions& options = {});

// Of both the program and its reference.
void ExpectOutputs(const CompiledModel& model, const Arrays& inputs, const Arrays& expected);

}  // namespace gridmark
