#include "codegen/split/match_operation.h"

#include "codegen/graph/match_matmul.h"
#include "codegen/internal/types.h"

namespace gridmark::codegen {
namespace {

using Sizes4 = std::array<int64_t, 4>;

bool IsOperationType(ElementType type) {
  return type == ElementType::kF16 || type == ElementType::kBF16 || type == ElementType::kF32;
}

bool AreProductTypes(ElementType in, ElementType out) {
  if (in == ElementType::kI8) return out == ElementType::kI32;
  return (IsOperationType(in) || in == ElementType::kFp8) && IsOperationType(out);
}

// Missing outer dimensions are 1, and further ones join the first.
Sizes4 FourSizes(const Buffer& buffer) {
  Sizes4 sizes = {1, 1, 1, 1};
  for (auto [i, size] : llvm::enumerate(llvm::reverse(buffer.shape)))
    sizes[3 - std::min<size_t>(i, 3)] *= size;
  return sizes;
}

void GuessMatmuls(const Nest& nest, const Matmul& matmul, const std::vector<Buffer>& buffers,
                  std::vector<ModelSource>& guesses) {
  const auto is_rows_of_k = [&](const Access* factor) {
    return matmul.k.empty() || factor->at.strides[matmul.k.back()] == 1;
  };
  MatmulShape shape = {nest.Extent(matmul.batch),
                       nest.Extent(matmul.m),
                       nest.Extent(matmul.n),
                       nest.Extent(matmul.k),
                       buffers[matmul.a->buffer].type,
                       buffers[nest.Stores().back()->buffer].type,
                       !matmul.m.empty() && !is_rows_of_k(matmul.a),
                       !matmul.n.empty() && !matmul.k.empty() && is_rows_of_k(matmul.b),
                       nest.Reads().size() > 2};
  if (AreProductTypes(shape.dtype, shape.out_dtype) && (IsFloat(shape.dtype) || !shape.bias_gelu))
    guesses.emplace_back(shape);
}

// The image is read with its channels last if they are last, or if the compiler copied it so.
void GuessConv(const Nest& node, const Access& image, const Access& filter, const Buffer& given,
               const Buffer& result, const std::vector<Buffer>& buffers, ConvLayout layout,
               std::vector<ModelSource>& guesses) {
  if (buffers[filter.buffer].shape.size() != 4) return;
  const bool is_nchw = layout == ConvLayout::kNchw;
  const Sizes4 in = FourSizes(given);
  const Sizes4 taps = FourSizes(buffers[filter.buffer]);
  const Sizes4 out = FourSizes(result);
  ConvShape s = {.n = in[0], .layout = layout, .dtype = given.type, .out_dtype = result.type};
  int64_t group_channels = 0;
  std::tie(s.c, s.h, s.w) = is_nchw ? std::tie(in[1], in[2], in[3]) : std::tie(in[3], in[1], in[2]);
  std::tie(s.k, group_channels, s.r, s.s) = is_nchw ? std::tie(taps[0], taps[1], taps[2], taps[3])
                                                    : std::tie(taps[3], taps[2], taps[0], taps[1]);
  s.groups = s.c / group_channels;
  if (s.c % group_channels != 0 || s.k % s.groups != 0 || !AreProductTypes(s.dtype, s.out_dtype) ||
      s.dtype == ElementType::kFp8)
    return;

  // How far the image moves along the loop that moves `other` by `pitch`, if that has `extent`.
  const auto step = [&](const Access& other, int64_t pitch, int64_t extent, int64_t image_pitch) {
    const size_t loop = llvm::find(other.at.strides, pitch) - other.at.strides.begin();
    return extent == 1 || loop == node.loops.size() ? 1 : image.at.strides[loop] / image_pitch;
  };
  const Access& sums = node.steps[0].results[0];
  const int64_t pixel = is_nchw && &given == &buffers[image.buffer] ? 1 : s.c;
  const int64_t row = pixel * s.w;
  const int64_t out_w = out[is_nchw ? 3 : 2];
  const int64_t sum_pixel = is_nchw && buffers[sums.buffer].shape.back() != s.k ? 1 : s.k;
  const int64_t tap = is_nchw ? 1 : group_channels * s.k;
  s.stride_w = step(sums, sum_pixel, out_w, pixel);
  s.stride_h = step(sums, sum_pixel * out_w, out[is_nchw ? 2 : 1], row);
  s.dilation_w = step(filter, tap, s.s, pixel);
  s.dilation_h = step(filter, tap * s.s, s.r, row);
  s.pad_h = -image.at.offset / row;
  s.pad_w = -image.at.offset % row / pixel;
  if (std::min({s.stride_h, s.stride_w, s.dilation_h, s.dilation_w, s.pad_h + 1, s.pad_w + 1}) >
          0 &&
      s.OutHeight() > 0 && s.OutWidth() > 0)
    guesses.emplace_back(s);
}

void GuessConvs(const Graph& graph, const std::vector<Buffer>& buffers, const Group& group,
                const Nest* image_copy, std::vector<ModelSource>& guesses) {
  const Nest& node = graph.nodes[group.nodes[0]];
  const std::optional<std::array<int, 2>> factors = MatchProduct(node.steps[0]);
  if (!factors) return;
  const Access& image = *node.steps[0].operands[(*factors)[0]].access;
  const Access& filter = *node.steps[0].operands[(*factors)[1]].access;
  const int given = image_copy != nullptr ? image_copy->Loads()[0]->buffer : image.buffer;
  for (const ConvLayout layout : {ConvLayout::kNchw, ConvLayout::kNhwc}) {
    GuessConv(node, image, filter, buffers[given], buffers[group.nest.Stores().back()->buffer],
              buffers, layout, guesses);
  }
}

void GuessAttention(const AttentionDispatch& attention, const std::vector<Buffer>& buffers,
                    std::vector<ModelSource>& guesses) {
  const AttentionProblem& problem = attention.problem;
  const Sizes4 q = FourSizes(buffers[attention.q.buffer]);
  const int64_t heads_kv =
      buffers[attention.k.buffer].ElementCount() / (q[0] * problem.keys * problem.depth);
  const ElementType type = buffers[attention.q.buffer].type;
  if (heads_kv == 0 || q[1] % heads_kv != 0 || !IsOperationType(type)) return;
  guesses.emplace_back(AttentionShape{q[0], q[1], heads_kv, q[2], problem.keys, problem.depth,
                                      problem.width, problem.ahead == 0, type});
}

class NestHasher {
 public:
  NestHasher(const Graph& graph, const Nest& nest) : graph_(graph), nest_(nest) {}

  llvm::hash_code Hash() {
    size_t sum = 0;
    for (auto [index, step] : llvm::enumerate(nest_.steps)) {
      for (auto [result, access] : llvm::enumerate(step.results)) {
        if (!nest_.unstored.contains(access.buffer))
          sum += llvm::hash_combine(Of(access), Of(index, step.Yielded(result)));
      }
    }
    return llvm::hash_combine(sum, nest_.Reads().size(), nest_.Iterations());
  }

 private:
  // A loop is known by its extent and by how it moves the last result, and not by its place.
  llvm::hash_code Of(const Linear& position) const {
    const Linear& result = nest_.steps.back().results[0].at;
    size_t sum = 0;
    for (auto [loop, stride, in_result] :
         llvm::zip_equal(nest_.loops, position.strides, result.strides))
      sum += llvm::hash_combine(loop.extent, loop.reduced, in_result, stride);
    return llvm::hash_combine(sum, position.offset);
  }

  llvm::hash_code Of(const Access& access) const {
    const Buffer& buffer = graph_.buffers[access.buffer];
    size_t sum = 0;
    for (const Bound& bound : access.bounds)
      sum += llvm::hash_combine(Of(bound.position), bound.limit, IsZero(access.padding));
    return llvm::hash_combine(sum, Of(access.at), buffer.type, buffer.ElementCount());
  }

  llvm::hash_code Of(int step, Value value) {
    const std::pair key(step, value);
    if (const auto known = known_.find(key); known != known_.end()) return known->second;
    const llvm::hash_code hash = Compute(step, value);
    known_.try_emplace(key, hash);
    return hash;
  }

  llvm::hash_code Compute(int index, Value value) {
    const Step& step = nest_.steps[index];
    if (const std::optional<double> constant = step.ConstantOf(value))
      return llvm::hash_value(absl::StrCat(*constant));  // Six digits, which f32 keeps.
    if (const Operand* operand = step.OperandOf(value)) {
      if (!operand->access) return 0;
      const auto from = nest_.ProducerOf(operand->access->buffer, index);
      return from ? Of(from->first, nest_.steps[from->first].Yielded(from->second))
                  : Of(*operand->access);
    }
    Operation* op = value.getDefiningOp();
    if (op == nullptr) return 0;
    if (isa<arith::ExtFOp, arith::TruncFOp, arith::ExtSIOp>(op))
      return Of(index, op->getOperand(0));
    if (auto loop = dyn_cast<linalg::IndexOp>(op)) return Of(step.indices[loop.getDim()]);
    SmallVector<size_t> operands;
    for (const Value operand : op->getOperands()) operands.push_back(Of(index, operand));
    if (op->hasTrait<mlir::OpTrait::IsCommutative>()) llvm::sort(operands);
    // The two maxima differ only in what they make of a NaN, which a softmax spreads either way.
    return llvm::hash_combine(isa<arith::MaxNumFOp>(op) ? arith::MaximumFOp::getOperationName()
                                                        : op->getName().getStringRef(),
                              op->getAttr("predicate"), llvm::hash_combine_range(operands));
  }

  const Graph& graph_;
  const Nest& nest_;
  llvm::DenseMap<std::pair<int, Value>, llvm::hash_code> known_;
};

}  // namespace

std::vector<ModelSource> GuessOperations(const Graph& graph, const std::vector<Buffer>& buffers,
                                         const Group& group, const Nest* image_copy) {
  std::vector<ModelSource> guesses;
  const Nest& nest = group.nest;
  if (nest.explicit_loops || group.Stores().size() != 1 || group.unpacking) return guesses;
  if (group.attention) {
    GuessAttention(*group.attention, buffers, guesses);
    return guesses;
  }
  if (const std::optional<Matmul> matmul = MatchMatmul(nest);
      matmul && !HasWindows(nest, *matmul->a))
    GuessMatmuls(nest, *matmul, buffers, guesses);
  GuessConvs(graph, buffers, group, image_copy, guesses);
  const int64_t cols = nest.ReductionLength();
  const Buffer& result = buffers[nest.Stores()[0]->buffer];
  if (cols > 1 && result.ElementCount() == nest.Iterations() && IsOperationType(result.type)) {
    guesses.emplace_back(SoftmaxShape{nest.Iterations() / cols, cols, result.type});
    guesses.emplace_back(LayerNormShape{nest.Iterations() / cols, cols, result.type});
  }
  return guesses;
}

llvm::hash_code HashComputation(const Graph& graph) {
  llvm::hash_code hash = 0;
  for (const Group& group : FormGroups(graph, [](ElementType) { return true; }))
    hash = llvm::hash_combine(hash, NestHasher(graph, group.nest).Hash());
  return hash;
}

}  // namespace gridmark::codegen
