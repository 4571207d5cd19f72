// How a matmul is divided among blocks and threads. A schedule is plain data.
#pragma once

#include <string>

#include "codegen/hardware.h"
#include "definitions/compile_config.h"

namespace gridmark::codegen {

// The most tiles of the sum that any kernel has in flight.
inline constexpr int kMaxStages = 16;
// Of a GPU's L2 cache.
inline constexpr int kCacheLineBytes = 128;

// A path, and a value for each option whose role is kSchedule. The other options keep their
// defaults. So a new option needs no field here. Blocks of a cluster have tiles below each other,
// and each loads a part of their common B.
struct MatmulSchedule : CompileOptions {
  // The plainest schedule of the style, still without the sizes of its tile.
  explicit MatmulSchedule(MatmulPath path = MatmulPath::kFma,
                          MatmulStyle style = MatmulStyle::kTiles)
      : CompileOptions{.split_k = 1, .stages = 1, .style = style, .cluster = 1}, path(path) {}

  bool operator==(const MatmulSchedule&) const = default;

  // The options that give just this schedule.
  CompileOptions ToOptions() const;

  // For people only: "fma 64x128x16, 3 stages, split-k 4".
  std::string ToString() const;

  MatmulPath path;
};

// All that the choice of a schedule depends on.
struct MatmulProblem {
  int64_t batch = 1;
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
  ElementType type = ElementType::kF16;
  // Whether the operand is contiguous along k, rather than along m or n.
  bool a_k_major = true;
  bool b_k_major = true;
  bool is_convolution = false;
  int result_bytes = 2;  // Of an element.
  int epilogue_ops = 0;  // For each element.
  bool tf32 = false;     // Whether its f32 operands are multiplied as tf32.
  // The bytes that each line of an operand starts at a multiple of, up to a cache line.
  int a_alignment = kCacheLineBytes;
  int b_alignment = kCacheLineBytes;
  int result_alignment = kCacheLineBytes;  // Likewise. One element, if its rows are not contiguous.
  // For a product with a vector: whether the matrix is contiguous along k, or is made so at set-up.
  bool has_plain_rows = true;
};

// Without the parts of a split, and with the empty tiles that complete a cluster.
int64_t CountTiles(const MatmulProblem& problem, const MatmulSchedule& schedule);

// Matrix instructions if the hardware has them for the type and the options allow them.
MatmulPath ChoosePath(const Hardware& hardware, ElementType type, const CompileOptions& options);

bool UsesMatrixUnits(const Hardware& hardware, ElementType type, const CompileOptions& options);

// Whether f32 matmuls multiply in tf32.
bool UsesTf32(const Hardware& hardware, const CompileOptions& options);

}  // namespace gridmark::codegen
