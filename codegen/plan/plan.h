// A model as a list of dispatches over planned buffers. Each dispatch is one launch of a kernel.
#pragma once

#include <variant>

#include "codegen/graph/graph.h"
#include "codegen/graph/matrix_view.h"
#include "codegen/plan/attention_schedule.h"
#include "codegen/plan/quantized_geometry.h"
#include "codegen/plan/schedule.h"

namespace gridmark::codegen {

// From the sums of one step of a nest to memory: add the initial value, round, apply the later
// steps, store.
struct Epilogue {
  Nest nest;
  int step = 0;
  LoopGroups loops;
  // If set, each row is stored only from the batch item that this names for it.
  std::optional<Lookup> chosen_item = std::nullopt;

  // Stores the sums as they are.
  static Epilogue Plain(int buffer, int64_t batch, int64_t rows, int64_t cols);

  MatrixView ViewOf(const Access& access) const { return MakeMatrixView(nest, loops, access); }
  // What the steps after the sum read from memory.
  SmallVector<const Access*> Loads() const;
  // Their arithmetic ops and loads, for each element.
  int Cost() const;
};

// The errors that a right program may make in one node, for the reference's noisy runs. A roundoff
// is a relative error, as UnitRoundoff gives it.
struct NoiseModel {
  int seed_buffer = 0;
  bool reads_data = true;   // Otherwise it computes from constants and indices alone.
  double f32_roundoff = 0;  // If f32 values may be held in a narrower type.
  // If the node is one sum of floats: of its additions, of each term, and of a product's factors.
  double sum_roundoff = 0;
  double term_roundoff = 0;
  double operand_roundoff = 0;
  bool is_product = false;
  bool truncates_operands = false;  // They may be cut off, which shrinks every product.
};

// One step with a thread for each element of its results, or explicit loops.
struct LoopNestDispatch {
  Nest nest;
  bool f32_sums_in_f64 = false;
  // If set, this loop visits only the positions that the buffer `sample` lists.
  std::optional<int> sampled_loop;
  int sample = 0;
  std::optional<NoiseModel> noise = std::nullopt;
};

// A value of the body of one of a nest's steps.
struct StepValue {
  int step = 0;
  Value value;
};

// A result that starts as a copy of an input, so that only what changes is stored.
struct Update {
  int input = 0;
  StepValue condition;
  bool changes_if = true;
};

// Elementwise steps and reductions over the same loops. The reduced loops are the columns. Without
// any, each row is one element.
struct RowsDispatch {
  Nest nest;
  LoopGroups loops;
  // A thread takes this many consecutive columns at once, or else consecutive rows.
  int lanes = 1;
  bool along_cols = false;
  int threads_per_row = 1;
  int rows_per_block = 1;  // Only if a row has several threads.
  // Whether a thread's columns are spelled out, so that they stay in registers between reductions.
  bool unrolled = true;
  // Several blocks are a cluster, unless each stores its part of the one sum in `partials`.
  int blocks_per_row = 1;
  std::optional<MatrixView> partials = std::nullopt;  // parts x 1 x rows
  std::optional<Update> update = std::nullopt;
};

// A depthwise convolution, which is the first step of the epilogue's nest. A thread has some
// outputs in a line, whose windows overlap, and loads what they share only once.
struct DepthwiseDispatch {
  Epilogue epilogue = {};  // Its loops are not grouped.
  int image = 0;           // These two number the step's operands.
  int filter = 0;
  SmallVector<int> order;  // The parallel loops, outermost first.
  int lanes = 1;           // Of the last of those, for each thread.
  int slide_loop = 0;      // Counts the outputs of a line.
  int tap_loop = 0;        // Counts the taps along it.
  int outputs = 1;
};

// The windows of a convolution in the terms of the unit that gathers them.
struct ImageWindows {
  struct Side {
    int64_t size = 1;   // Of the image, without padding.
    int64_t pitch = 0;  // In elements.
    int64_t start = 0;  // Of the first window.
    int64_t outputs = 1;
    int64_t stride = 1;
    int64_t taps = 1;
    int64_t dilation = 1;
  };
  int64_t offset = 0;
  int64_t channels = 0;
  Side width;
  Side height;
  Side images;            // Has no window.
  Side groups;            // Nor has this, which is the product's batch.
  const char* unit = "";  // Its name, for people.
};

// With schedule.split_k parts, part p of batch item i goes to the output's item i * split_k + p.
struct MatmulDispatch {
  MatrixView a;  // batch x m x k, in a form that the schedule's path can read.
  MatrixView b;  // batch x n x k, likewise.
  // If set, stands for `a`. problem.k then counts each tap's channels up to a whole tile_k.
  std::optional<ImageWindows> windows;
  Epilogue epilogue;
  MatmulProblem problem;
  MatmulSchedule schedule;
  // For stream-K: the buffers of the sums that blocks hand over, and of flags that start at zero.
  struct Handover {
    int sums;
    int flags;
  };
  std::optional<Handover> handover = std::nullopt;
};

// A convolution whose warps load their operands straight into registers.
struct ThinDispatch {
  static constexpr int kWarps = 4;
  static constexpr int kWarpRows = 32;
  static constexpr int kColumnStep = 8;
  static constexpr int kStepDepth = 32;

  MatrixView a;  // batch x m x k, with rows of vectors.
  MatrixView b;  // batch x n x k, padded to whole steps, each of which is contiguous.
  Epilogue epilogue;
  int tile_n = 0;
};

// A weight is (code - zero) * scale. An integer is stored as `code - lowest`, and the kernel takes
// half of the format's range from that. What remains lacks `shift`, and `zero` if it is set.
struct Quantization {
  QuantizedFormat format = QuantizedFormat::kInt4;
  StepValue code = {};
  StepValue scale = {};
  std::optional<StepValue> zero = std::nullopt;
  int64_t lowest = 0;
  double shift = 0;
};

// A product of a few rows with quantised weights, which the first steps of the epilogue's nest
// make.
struct QuantizedDispatch {
  MatrixView a;  // 1 x m x k, with rows of vectors.
  Epilogue epilogue;
  Quantization weights;
  LoopGroups weight_loops;  // 1 x n x k
  QuantizedGeometry geometry;
  int codes = 0;  // The buffer of the packed ones.
};

// Fills that buffer.
struct PackCodesDispatch {
  QuantizedDispatch product;
};

struct ClearDispatch {
  int buffer = 0;
};

// softmax(scores(q x k)) x v, without the scores ever reaching memory. The first step of the
// epilogue's nest is the product of q and k.
struct AttentionDispatch {
  MatrixView q;  // batch x queries x depth
  MatrixView k;  // batch x keys x depth
  MatrixView v;  // batch x width x keys
  Epilogue epilogue;
  LoopGroups score_loops;
  int maximum_step = 0;         // Its terms are the scores.
  bool zeroes_nans = false;     // A row whose softmax is NaN gives zeros.
  std::optional<double> scale;  // If set, a visible score is just the product times this.
  AttentionProblem problem;
  AttentionSchedule schedule;
  // With schedule.splits parts, part p of batch item i goes to the item i * splits + p of these.
  // Its results are not normalised, and each row's statistics are its maximum and its sum.
  struct Parts {
    Epilogue results;
    MatrixView statistics;
  };
  std::optional<Parts> parts = std::nullopt;
  std::optional<int> order = std::nullopt;  // The buffer of DealOutTiles's list, if there is one.

  const Epilogue& Output() const { return parts ? parts->results : epilogue; }
};

// Copies a matmul's operand to dense rows along k, which it pads with zeros.
struct PackDispatch {
  MatrixView source;
  MatrixView destination;
};

// The weights of the parts of a split attention, as in AttentionDispatch.
struct SoftmaxParts {
  MatrixView statistics;
  double scale = 1;
  bool zeroes_nans = false;
};

// Adds up the parts of a split matmul, sum or attention, and applies its epilogue.
struct SplitSumDispatch {
  MatrixView partials;
  int parts = 0;
  Epilogue epilogue;
  std::optional<SoftmaxParts> softmax = std::nullopt;
};

struct Dispatch;

// Independent maps, or quantised products, each of which takes a range of one launch's blocks.
struct SharedDispatch {
  std::vector<Dispatch> parts;
};

struct Dispatch {
  using Work = std::variant<LoopNestDispatch, RowsDispatch, MatmulDispatch, AttentionDispatch,
                            PackDispatch, SplitSumDispatch, ClearDispatch, DepthwiseDispatch,
                            ThinDispatch, QuantizedDispatch, PackCodesDispatch, SharedDispatch>;

  Work work;
  int group = 0;          // The fused group that it is a part of.
  bool is_setup = false;  // It depends on weights alone, so it runs once.
  // It starts early, and its kernel waits for the launch before.
  bool overlaps = false;
};

struct Plan {
  std::vector<Buffer> buffers;  // The graph's, then those that only the dispatches need.
  std::vector<Dispatch> dispatches;
};

// A word for kernel names, such as "matmul".
const char* KindOf(const Dispatch& dispatch);

// One line for people: the schedule, and what was fused.
std::string Describe(const Dispatch& dispatch);

}  // namespace gridmark::codegen
