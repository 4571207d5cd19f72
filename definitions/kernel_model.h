// A file of kernels as a model, and the launch that a suite gives one of them. docs/kernels.md has
// the syntax.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "definitions/compile_target.h"
#include "definitions/compiler_spec.h"
#include "definitions/matrix.h"
#include "definitions/program.h"
#include "support/status.h"

namespace gridmark {

enum class KernelLanguage { kCuda, kHip, kLlvm, kPtx, kTriton, kTritonIr };

// By the extension, in any letter case. Nothing for a file of another kind.
std::optional<KernelLanguage> LanguageOfFile(const std::filesystem::path& path);

// The extensions that LanguageOfFile knows, for a message.
std::string KernelFileExtensions();

// The kind that compiles a language where a suite names no compiler.
CompilerKind DefaultKindFor(KernelLanguage language, Backend backend);

// Whether a kind of compiler reads the language at all.
bool ReadsLanguage(CompilerKind kind, KernelLanguage language);

// Whether a kind of compiler takes the generation's model, and has its target.
bool CanCompile(CompilerKind kind, const GenerationConfig& generation);

// A TMA descriptor, in elements, with the outermost dimension first. All three have one length.
struct DeclaredDescriptor {
  std::vector<int64_t> shape;
  std::vector<int64_t> strides;
  std::vector<int64_t> box;
  int swizzle_bytes = 0;
};

// One entry of `arguments`.
struct DeclaredArgument {
  enum class Kind { kPointer, kNull, kScalar };

  Kind kind = Kind::kScalar;
  // Of the scalar, or of what is pointed to. An alias may differ from its buffer in these.
  ElementType type = ElementType::kI32;
  bool is_unsigned = false;
  int64_t bits = 0;  // A scalar's: the low ByteWidth(type) bytes count.

  // A pointer's.
  int buffer = 0;  // An index into DeclaredLaunch::buffers.
  int64_t byte_offset = 0;
  std::optional<DeclaredDescriptor> descriptor = std::nullopt;

  // As in KernelArgument.
  std::optional<int> member_offset = std::nullopt;
};

struct DeclaredLaunch {
  std::array<int64_t, 3> grid = {1, 1, 1};
  std::optional<std::array<int, 3>> block;  // Absent where the compiler chooses it, as Triton does.
  int64_t shared_bytes = 0;
  // One for each `in`, `out`, `inout` and `scratch` argument. A `file` is a path on this host.
  std::vector<Buffer> buffers;
  std::vector<int> ranged;  // The buffers whose range was stated, and is not the default.
  std::vector<DeclaredArgument> arguments;
};

struct KernelModel {
  KernelLanguage language = KernelLanguage::kCuda;
  std::string kernel;  // Empty means all that the file has, or the only one if there is a launch.
  std::optional<DeclaredLaunch> launch;        // Without one, it is compiled and not run.
  std::map<std::string, std::string> defines;  // Macros, for CUDA and HIP.

  // Triton's tables of these names, each as the text of a JSON object.
  std::string constants = "{}";
  std::string options = "{}";
  std::string specialization = "{}";

  // Another kernel on the same buffers, or a model that Gridmark lowers itself. Null if none.
  std::shared_ptr<const Model> reference;
  double tolerance = 0;  // Replaces the usual one for floats, unless it is zero.
  int64_t flops = 0;     // The work of one launch. Zero if unknown, as is the next.
  int64_t bytes = 0;
};

// Null unless the model is a file of kernels. Its path is then that of its ModelFile.
const KernelModel* KernelOf(const Model& model);

// All of it that decides what is compiled and run, with hashes in place of paths. The error is that
// of a file that cannot be read.
absl::StatusOr<Json> KernelDefinition(const KernelModel& kernel);

// What its `flops` count, as Program::precision: the narrowest of f16, bf16, f32 and f64 that it
// reads. Empty if it has no `flops`, or reads none of those.
std::string PrecisionOf(const KernelModel& kernel);

// The argument's type as the launch table spells it, such as "u32".
std::string DeclaredTypeName(const DeclaredArgument& argument);

}  // namespace gridmark
