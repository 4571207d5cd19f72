// The generated operations of language models as they are served. docs/suites.md has their
// operands. Sums are in f32.
#pragma once

#include <cstdint>
#include <variant>

#include "definitions/model.h"

namespace gridmark {

// x / sqrt(mean(x^2) + epsilon) for each row, with a scale per column.
struct RmsNormShape {
  static constexpr char kOp[] = "rms_norm";

  int64_t rows = 0;
  int64_t cols = 0;
  ElementType dtype = ElementType::kF16;
};
GM_DECLARE_JSON(RmsNormShape);

// Rotary position embedding: element i of each head turns with element i + head_dim / 2.
struct RopeShape {
  static constexpr char kOp[] = "rope";

  int64_t tokens = 0;
  int64_t heads = 0;
  int64_t head_dim = 0;  // Even.
  ElementType dtype = ElementType::kF16;
};
GM_DECLARE_JSON(RopeShape);

// Attention for one new token of each sequence, whose keys and values lie in scattered pages.
struct PagedAttentionShape {
  static constexpr char kOp[] = "paged_attention";

  int64_t batch = 1;
  int64_t heads_q = 0;
  int64_t heads_kv = 0;  // Divides heads_q.
  int64_t seq_kv = 0;
  int64_t head_dim = 0;
  int64_t page_size = 0;  // In tokens.
  ElementType dtype = ElementType::kF16;

  int64_t PagesPerSequence() const { return (seq_kv + page_size - 1) / page_size; }
};
GM_DECLARE_JSON(PagedAttentionShape);

// C[m, n] = A[m, k] x B[expert, n, k]^T, where a table names the expert of each block of rows.
struct GroupedMatmulShape {
  static constexpr char kOp[] = "grouped_matmul";

  int64_t experts = 0;
  int64_t m = 0;  // Of all experts together.
  int64_t n = 0;
  int64_t k = 0;
  int64_t block = 0;  // Divides m.
  ElementType dtype = ElementType::kF16;

  // Never falls from one block to the next. The first expert has about three times the last's.
  int64_t ExpertOf(int64_t block_number) const;
};
GM_DECLARE_JSON(GroupedMatmulShape);

enum class WeightFormat { kInt4, kInt8, kFp8 };
GM_DECLARE_JSON(WeightFormat);

// C[m, n] = A[m, k] x W[n, k]^T, where W is narrow codes times scales. Integers have a scale for
// each `group` elements of a row, and fp8 has one for each block of `group` x `group`.
struct QuantizedMatmulShape {
  static constexpr char kOp[] = "quantized_matmul";

  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
  WeightFormat weights = WeightFormat::kInt4;
  int64_t group = 0;  // Even. Divides k, and for fp8 also n.
  ElementType dtype = ElementType::kF16;
};
GM_DECLARE_JSON(QuantizedMatmulShape);

// Later releases may add alternatives, so a visitor needs a case for any other.
struct ServingOperation {
  std::variant<RmsNormShape, RopeShape, PagedAttentionShape, GroupedMatmulShape,
               QuantizedMatmulShape>
      shape;
};

// Like ShapeJson, but for these operations too.
Json OperationJson(const Model& model);

}  // namespace gridmark
