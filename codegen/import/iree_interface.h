// What a caller must know of a module that IREE gets as it is. It is read from what
// `iree-compile --compile-to=input` prints in the generic form, so no dialect of IREE's is needed.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "definitions/program.h"
#include "support/status.h"

namespace gridmark::codegen {

struct IreeInterface {
  // The function with its arguments and results, and those parameters whose scope has no file.
  IreeModule module;
  // The arguments, then those parameters, then the results that can be read.
  std::vector<Buffer> buffers;
  std::vector<std::string> scopes_in_files;  // The scopes of the other parameters.
};

// `file` chooses the function, sizes its dynamic dimensions, and says which scopes have files.
absl::StatusOr<IreeInterface> ReadIreeInterface(const std::filesystem::path& generic,
                                                const ModelFile& file);

// The files that hold the parameters of `scope`.
std::vector<ParameterFile> FilesOfScope(const ModelFile& file, const std::string& scope);

struct PlainIreeModule {
  bool has_own_ops = false;        // IREE's scatters, sorts and the like have stayed.
  bool has_splat_weights = false;  // An operand of a product repeats one value.
};

// Rewrites the function of `interface` in upstream's dialects, for the reference. Its globals have
// their first values, and `interface`'s parameters become further arguments. An error names what
// has no such form. Its code is NotFound if that is a parameter which the files should have had.
absl::StatusOr<PlainIreeModule> AdaptIreeModule(const std::filesystem::path& generic,
                                                const IreeInterface& interface,
                                                const std::filesystem::path& output);

// Writes a function of Q, K and V that is one iree_linalg_ext.attention.
absl::Status WriteIreeAttention(const AttentionShape& shape, const std::filesystem::path& output);

}  // namespace gridmark::codegen
