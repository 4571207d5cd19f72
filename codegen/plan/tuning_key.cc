#include "codegen/plan/tuning_key.h"

#include "support/json.h"

namespace gridmark::codegen {
namespace {

// PyTorch's names, as other users of the database have them.
const char* DtypeName(ElementType type) {
  using enum ElementType;
  static const std::map<ElementType, const char*> kNames = {{kF16, "float16"},
                                                            {kBF16, "bfloat16"},
                                                            {kF32, "float32"},
                                                            {kI8, "int8"},
                                                            {kFp8, "float8_e4m3fn"}};
  return kNames.at(type);
}

// Which dimension is contiguous.
const char* LayoutOf(const MatrixView& operand, const char* rows) {
  return operand.cols.stride() == 1 ? "k" : operand.rows.stride() == 1 ? rows : "none";
}

}  // namespace

Tunable TunableOf(const Hardware& hardware, const CompileOptions& options,
                  const MatmulDispatch& matmul) {
  const MatmulProblem& p = matmul.problem;
  Json params = {{"contiguous", Json::array({LayoutOf(matmul.a, "m"), LayoutOf(matmul.b, "n")})},
                 {"dtype", DtypeName(p.type)},
                 {"epilogue_ops", p.epilogue_ops},
                 {"path", PathName(ChoosePath(hardware, p.type, options))},
                 {"result_bytes", p.result_bytes},
                 {"shape", {p.batch, p.m, p.n, p.k}},
                 {"target", hardware.processor}};
  // Elsewhere, the path tells tf32 from exact f32.
  if (p.tf32 && !hardware.matrix_f32_is_tf32) params["tf32"] = true;
  return {p.is_convolution ? "conv" : "matmul", DumpJson(params), {}};
}

Tunable TunableOf(const Hardware& hardware, const AttentionDispatch& attention) {
  const AttentionProblem& p = attention.problem;
  Json params = {{"dtype", DtypeName(p.type)},
                 {"has_bias", !attention.scale},
                 {"is_causal", p.ahead.has_value()},
                 {"shape", {p.batch, p.queries, p.keys, p.depth, p.width}},
                 {"target", hardware.processor}};
  if (attention.k.lookup || attention.v.lookup) params["is_paged"] = true;
  return {"attention", DumpJson(params), {}};
}

}  // namespace gridmark::codegen
