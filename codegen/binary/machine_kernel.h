// The kernels in a file of machine code, whichever tool wrote it.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "definitions/compile_target.h"
#include "definitions/manifest.h"
#include "support/status.h"

namespace gridmark::codegen {

inline constexpr char kFatBinaryMagic[] = "\x50\xED\x55\xBA";
// clang's "Clang Offload Bundler" describes the format.
inline constexpr char kOffloadBundleMagic[] = "__CLANG_OFFLOAD_BUNDLE__";

// What one thread or block takes. All is unknown for a CPU's function.
struct KernelResources {
  std::optional<int64_t> registers;         // On CDNA 2 and later, with those for accumulation.
  std::optional<int64_t> scalar_registers;  // AMD only.
  // AMD: four for each spilled register of either kind. A cubin tells only its stack frame, which
  // also holds local arrays.
  std::optional<int64_t> spill_bytes;
  std::optional<int64_t> scalar_spill_bytes;  // AMD only: the part that goes to vector registers.
  std::optional<int64_t> shared_bytes;        // Static, without what the driver reserves.
  std::optional<int64_t> scratch_bytes;       // AMD only: a thread's stack, with its local arrays.

  bool operator==(const KernelResources&) const = default;
};

struct MachineKernel {
  std::string name;  // Its symbol.
  Backend backend = Backend::kCpu;
  // "sm_90", with no letter after it; "gfx942"; "x86_64" or "aarch64".
  std::string processor;
  // The instructions. On AMD, the distances to data and to other functions are zero.
  std::string code;
  // All else that decides what it does: its descriptor, the constants of its own, and the functions
  // that it calls. The form is arbitrary, but holds no names and no addresses.
  std::string context;
  std::string callees;  // The part of that which is known to be functions that it calls.
  KernelResources resources;
  int64_t reserved_shared_bytes = 0;  // As far as the file itself sets them aside.
  int lanes = 0;                      // Threads in a warp or wavefront.
  int64_t block_threads = 0;  // That it was compiled for, or at most. Zero if it is not said.
  std::vector<int> parameter_bytes;  // Those that a launch must give.
  // AMD only: the limit of a block, and where the arguments lie, the hidden ones last.
  int most_threads = 0;
  std::vector<int> argument_offsets;

  // A CPU's function finds its constants by their distance from it.
  std::shared_ptr<const std::string> constants;
  int64_t constants_distance = 0;
};

struct CodeFile {
  std::vector<MachineKernel> kernels;  // In the order of their names, within each object.
  std::string data;                    // The first values of the variables that they share.
};

enum class CodeFormat {
  kOther,
  kDevice,    // A cubin, an AMD code object, a fat binary or an offload bundle.
  kEmbedded,  // A host's program, library or object file that holds some of those.
  kHost,      // One that holds none.
};

// kOther also for a file that cannot be read.
CodeFormat FormatOfCode(const std::filesystem::path& path);

// Takes any format but kOther. A fat binary is opened with cuobjdump, and its PTX is left out.
absl::StatusOr<CodeFile> ReadCodeFile(absl::string_view bytes);

// Equal for kernels with equal instructions and context, whatever their names, neighbours and debug
// lines are.
std::string HashOfKernel(const MachineKernel& kernel);

// For a manifest. It has no name, and zero for what is not known.
KernelStatistics StatisticsOf(const MachineKernel& kernel);

// "attend<float, 64>(float*, int)" for a C++ symbol. Any other stays as it is.
std::string Demangled(const std::string& symbol);

}  // namespace gridmark::codegen
