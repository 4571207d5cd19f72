// What is compiled.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "definitions/element_type.h"
#include "definitions/json_fwd.h"

namespace gridmark {

// C[batch, m, n] = A[batch, m, k] x B[batch, k, n], all row-major. Sums are in f32, or i32 for i8.
struct MatmulShape {
  static constexpr char kOp[] = "matmul";

  int64_t batch = 1;  // 1 gives a plain matmul of matrices.
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
  ElementType dtype = ElementType::kF16;
  ElementType out_dtype = ElementType::kF16;
  bool transpose_a = false;  // A is stored as k x m.
  bool transpose_b = false;  // B is stored as n x k.
  // Adds a bias for each column, of out_dtype, and applies GELU in its form with tanh.
  bool bias_gelu = false;

  bool operator==(const MatmulShape&) const = default;
};
GM_DECLARE_JSON(MatmulShape);

// With kNchw the filter is [k, c / groups, r, s], and with kNhwc it is [r, s, c / groups, k].
enum class ConvLayout { kNchw, kNhwc };
GM_DECLARE_JSON(ConvLayout);

// A 2-D convolution of n images, with c channels of h x w, by k filters of r x s. Sums are as for a
// matmul. The result has the layout of the input.
struct ConvShape {
  static constexpr char kOp[] = "conv";

  int64_t n = 0;
  int64_t c = 0;
  int64_t h = 0;
  int64_t w = 0;
  int64_t k = 0;
  int64_t r = 0;
  int64_t s = 0;
  int64_t stride_h = 1;
  int64_t stride_w = 1;
  int64_t pad_h = 0;  // Zeros on each side.
  int64_t pad_w = 0;
  int64_t dilation_h = 1;
  int64_t dilation_w = 1;
  int64_t groups = 1;  // Divides c and k.
  ConvLayout layout = ConvLayout::kNchw;
  ElementType dtype = ElementType::kF16;
  ElementType out_dtype = ElementType::kF16;

  // 0 if the filter does not fit.
  int64_t OutHeight() const;
  int64_t OutWidth() const;
};
GM_DECLARE_JSON(ConvShape);

// softmax(Q x K^T / sqrt(head_dim_qk)) x V, on operands of [batch, heads, seq, head_dim]. Scores
// and sums are in f32.
struct AttentionShape {
  static constexpr char kOp[] = "attention";

  int64_t batch = 1;
  int64_t heads_q = 0;
  int64_t heads_kv = 0;  // Divides heads_q. Adjacent heads of Q share one of K and V.
  int64_t seq_q = 0;
  int64_t seq_kv = 0;
  int64_t head_dim_qk = 0;
  int64_t head_dim_v = 0;
  bool causal = false;  // Query i sees key j if j <= i.
  ElementType dtype = ElementType::kF16;
};
GM_DECLARE_JSON(AttentionShape);

// The softmax of each row of a matrix, computed in f32.
struct SoftmaxShape {
  static constexpr char kOp[] = "softmax";

  int64_t rows = 0;
  int64_t cols = 0;
  ElementType dtype = ElementType::kF16;
};
GM_DECLARE_JSON(SoftmaxShape);

// The normalisation of each row of a matrix, with a scale and a bias per column, computed in f32.
struct LayerNormShape {
  static constexpr char kOp[] = "layer_norm";

  int64_t rows = 0;
  int64_t cols = 0;
  ElementType dtype = ElementType::kF16;
};
GM_DECLARE_JSON(LayerNormShape);

struct KernelModel;  // In kernel_model.h.

// A file of weights that IREE's runtime reads: .irpa, .safetensors or .gguf.
struct ParameterFile {
  std::string scope;  // Empty if it serves every scope that has no file of its own.
  std::string path;
};
GM_DECLARE_JSON(ParameterFile);

struct ModelFile {
  std::string path;   // Absolute, or from the working folder. No ID or fingerprint depends on it.
  std::string entry;  // The function to compile; empty if the file leaves no doubt.
  std::map<std::string, int64_t> dims;  // The sizes of the file's symbolic dimensions.
  // Commands that turn the file into MLIR, one after the other, and the folder that they run in.
  std::vector<std::vector<std::string>> import = {};
  std::string import_directory = {};
  bool random_weights = true;  // Whether weights that hold one repeated value become random.
  // Set if the file is Python and `entry` a function that returns work to time, or if it defines a
  // problem. The text of a PythonModel, as definitions/python_case.h writes it.
  std::string python = {};
  // Set for a file of kernels, to which only `path` of the above applies.
  std::shared_ptr<const KernelModel> kernel = nullptr;
  std::vector<ParameterFile> parameters = {};  // Their paths are like `path`.
};

// Empty for a model that can be listed but has nothing to compile.
using ModelSource = std::variant<std::monostate, ModelFile, MatmulShape, ConvShape, AttentionShape,
                                 SoftmaxShape, LayerNormShape>;

// `visit(shape)` if the source is a generated operation, and otherwise nothing.
template <typename Visitor>
auto VisitShape(const ModelSource& source, Visitor visit) {
  using Result = std::optional<decltype(visit(MatmulShape()))>;
  return std::visit(
      [&]<typename T>(const T& shape) -> Result {
        if constexpr (requires { T::kOp; }) return visit(shape);
        return std::nullopt;
      },
      source);
}

// A generated operation as {"matmul": {...}}, or null for any other source.
Json ShapeJson(const ModelSource& source);

struct ServingOperation;  // In serving.h.

struct Model {
  std::string id;
  std::string import_id;
  std::string name;
  std::string family;  // The name of the suite's table that declares it.
  std::vector<std::string> tags;
  ModelSource source;
  // Set, with an empty `source`, for a generated operation that ModelSource has no place for.
  std::shared_ptr<const ServingOperation> serving = nullptr;
};

}  // namespace gridmark
