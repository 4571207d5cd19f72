#include "codegen/import/parse_advice.h"

#include <re2/re2.h>

#include <algorithm>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"

namespace gridmark::codegen {
namespace {

struct Advice {
  std::vector<const char*> signs;
  const char* text;
};

// Their signs are looked for in the line that has the unknown dialect.
const Advice kByDialect[] = {
    {{"!torch.", "torch.aten.", "torch.operator", "stablehlo.", " chlo."},
     "Gridmark converts StableHLO and the torch dialect itself, from UTF-8 text or bytecode, if "
     "the "
     "model has no `import`."},
    {{" mhlo.", "\"mhlo."}, "The file is in MHLO. Export the model as StableHLO."},
    {{"iree_linalg_ext.", "#iree_", "#hal.", "!hal.", " hal.", " flow.", " stream."},
     "The file uses IREE's own dialects, which --compiler iree takes as they are. For another "
     "compiler, write it with upstream's func, linalg and tensor ops; a "
     "suite can declare attention as op = \"attention\"."},
    {{"util."},
     "The file uses IREE's util dialect, which --compiler iree takes as it is. For another "
     "compiler, write func.func, func.call and func.return for util.func, "
     "util.call and util.return, and arguments for globals and unfoldable constants."},
    {{"\"onnx.", " onnx."},
     "The file is in onnx-mlir's dialect. Give Gridmark the .onnx file itself."},
    {{""},
     "Gridmark reads the upstream dialects of MLIR 22. For any other, name a command that converts "
     "the file as the model's `import`."},
};

const Advice kByError[] = {
    {{"matmul_transpose_"},
     "This is old syntax: MLIR has removed the transposed matmul ops. Write linalg.matmul or "
     "linalg.batch_matmul, with `indexing_maps = [...]` for both operands and the result before "
     "`ins`."},
    {{"output_shape"},
     "This is old syntax: since MLIR 19, expand_shape states its result's sizes. Add `output_shape "
     "[...]` before the colon, or export the model again."},
    {{"tensor.pack", "tensor.unpack"}, "This is old syntax: write linalg.pack and linalg.unpack."},
    {{"arith.maxf", "arith.minf"}, "This is old syntax: write arith.maximumf or arith.minimumf."},
    {{"linalg.init_tensor"},
     "This is old syntax: write tensor.empty(), with only the dynamic sizes as operands."},
    {{"linalg.elemwise_"},
     "This is old syntax: write a named op such as linalg.add or linalg.exp, without `fun`."},
    {{"bufferization.to_memref"},
     "This is old syntax: write `bufferization.to_buffer %t : tensor<...> to memref<...>`."},
    {{"'bufferization.to_tensor' expected 'to'"},
     "This is old syntax: write `bufferization.to_tensor %m : memref<...> to tensor<...>`."},
    {{"memref.tensor_store"},
     "This is old syntax: write `bufferization.materialize_in_destination %t in writable %m : "
     "(tensor<...>, memref<...>) -> ()`."},
    {{"vector.splat", "vector.extractelement", "vector.insertelement"},
     "This is old syntax: write `vector.broadcast %x : f32 to vector<...>`, `vector.extract %v[%i] "
     ": f32 from vector<...>` or `vector.insert %x, %v[%i] : f32 into vector<...>`."},
    {{"'tosa."},
     "If this is TOSA from before version 1.0, which took shapes and zero points as attributes, "
     "export the model again."},
    {{"is unknown"},
     "MLIR 22 has no such op. If another release wrote the file, export the model again, or name a "
     "command that rewrites it as the model's `import`."},
};

template <size_t kCount>
std::string FirstShown(absl::string_view text, const Advice (&all)[kCount]) {
  const auto is_shown = [&](const char* sign) { return absl::StrContains(text, sign); };
  for (const Advice& advice : all) {
    if (std::ranges::any_of(advice.signs, is_shown)) return advice.text;
  }
  return "";
}

// Empty if the error names no line.
absl::string_view LineOf(const std::string& error, absl::string_view text) {
  int number = 0;
  if (!RE2::PartialMatch(error, R"(:(\d+):\d+: )", &number)) return "";
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    if (--number == 0) return line;
  }
  return "";
}

}  // namespace

std::string AdviceOnParseError(absl::string_view error, absl::string_view text) {
  const bool lacks_dialect = absl::StrContains(error, "unregistered dialect") ||
                             absl::StrContains(error, "not found for custom op") ||
                             absl::StrContains(error, "dialect '");
  return lacks_dialect ? FirstShown(LineOf(std::string(error), text), kByDialect)
                       : FirstShown(error, kByError);
}

}  // namespace gridmark::codegen
