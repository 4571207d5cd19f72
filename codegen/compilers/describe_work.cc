#include "codegen/compilers/describe_work.h"

#include "codegen/compilers/masked_work.h"
#include "codegen/graph/match_matmul.h"
#include "codegen/plan/form_groups.h"
#include "definitions/shape_work.h"

namespace gridmark::codegen {
namespace {

int64_t OperationsPerIteration(const Nest& node) {
  if (node.explicit_loops) return 2;
  return llvm::count_if(node.steps[0].body->without_terminator(), [](Operation& op) {
    return !isa<mlir::CastOpInterface, arith::ConstantOp, linalg::IndexOp, memref::LoadOp>(op);
  });
}

std::string PrecisionOf(const Graph& graph, const Nest& node, const Arithmetic& arithmetic) {
  const std::optional<Matmul> matmul = MatchMatmul(node);
  ElementType type = matmul ? matmul->type : graph.buffers[*node.Writes().begin()].type;
  if (matmul && type == ElementType::kF32) {
    type = arithmetic.precision.value_or(type);
    if (type == ElementType::kF32 && arithmetic.tf32) return "tf32";
  }
  return std::string(IsFloat(type) ? ElementTypeName(type) : "i8");
}

bool OnlyRounds(const Step& step) {
  return step.operands.size() == 2 && step.Yielded(0).getParentBlock() == step.body &&
         llvm::all_of(step.body->without_terminator(),
                      llvm::IsaPred<arith::TruncFOp, arith::ExtFOp>);
}

}  // namespace

ModelWork MeasureWork(const Model& model, const Graph& graph, const Arithmetic& arithmetic) {
  ModelWork work;
  std::map<std::string, int64_t> by_precision;
  std::vector<int64_t> elements_read(graph.buffers.size());
  const std::vector<double> shares = UnmaskedShares(graph);
  for (auto [node, share] : llvm::zip_equal(graph.nodes, shares)) {
    const int64_t iterations =
        share < 1 ? std::llround(share * node.Iterations()) : node.Iterations();
    const int64_t flops = iterations * OperationsPerIteration(node);
    by_precision[PrecisionOf(graph, node, arithmetic)] += flops;
    work.flops += flops;
    for (const Access* load : node.Loads()) elements_read[load->buffer] += node.Extent(load->at);
    for (const int table : node.gathers) elements_read[table] += node.Iterations();
  }
  if (!by_precision.empty()) {
    work.precision = llvm::max_element(by_precision, llvm::less_second())->first;
  }
  if (const std::optional<Work> least = OperationWork(model, arithmetic.precision))
    return {least->flops, least->bytes, work.precision};
  for (auto [index, buffer] : llvm::enumerate(graph.buffers)) {
    if (buffer.role == BufferRole::kScratch) continue;
    if (IsChecked(buffer)) work.bytes += buffer.ByteSize();
    if (buffer.role == BufferRole::kOutput) continue;
    work.bytes += std::min(elements_read[index], buffer.ElementCount()) * ByteWidth(buffer.type);
  }
  return work;
}

std::optional<MatmulBaseline> FindBaseline(const Graph& graph, const Arithmetic& arithmetic) {
  if (IsWholeModel(graph)) return std::nullopt;
  const std::vector<Group> groups = FormGroups(graph, [](ElementType) { return false; });
  const auto matmul =
      groups.size() == 1 && !groups[0].unpacking ? MatchMatmul(groups[0].nest) : std::nullopt;
  if (!matmul) return std::nullopt;
  const Nest& nest = groups[0].nest;
  const Step& product = nest.steps[0];
  const MatrixView a = MakeMatrixView(nest, {matmul->batch, matmul->m, matmul->k}, *matmul->a);
  const MatrixView b = MakeMatrixView(nest, {matmul->batch, matmul->k, matmul->n}, *matmul->b);
  const LoopGroups of_result{matmul->batch, matmul->m, matmul->n};
  const MatrixView c = MakeMatrixView(nest, of_result, *nest.Stores().back());
  const auto is_dense = [&](const MatrixView& view) {
    const int64_t batch = view.batch.size();
    return view == MatrixView::Dense(view.buffer, batch, view.rows.size(), view.cols.size()) &&
           graph.buffers[view.buffer].ElementCount() == batch * view.rows.size() * view.cols.size();
  };
  const auto is_operand = [&](const MatrixView& view) {
    return graph.buffers[view.buffer].role == BufferRole::kInput &&
           (is_dense(view) || is_dense(view.Transposed()));
  };
  const ElementType type = graph.buffers[a.buffer].type;
  const ElementType out_type = graph.buffers[c.buffer].type;
  const Operand& initial = product.operands.back();
  if (!is_operand(a) || !is_operand(b) || !is_dense(c) || nest.Stores().size() > 1 ||
      !(initial.access || IsZero(initial.scalar)) ||
      !llvm::all_of(llvm::drop_begin(nest.steps), OnlyRounds) ||
      8U * ByteWidth(out_type) > product.Yielded(0).getType().getIntOrFloatBitWidth()) {
    return std::nullopt;
  }
  MatmulBaseline baseline{
      .shape = {a.batch.size(), a.rows.size(), b.cols.size(), a.cols.size(), type, out_type,
                !is_dense(a), !is_dense(b)},
      .math = type == ElementType::kF32 && arithmetic.tf32 ? Math::kTf32 : Math::kExact,
      .a = a.buffer,
      .b = b.buffer,
      .c = c.buffer};
  if (initial.access) {
    const Buffer& addend = graph.buffers[initial.access->buffer];
    if (!IsSeeded(addend) || addend.type != out_type ||
        !is_dense(MakeMatrixView(nest, of_result, *initial.access))) {
      return std::nullopt;
    }
    baseline.addend = initial.access->buffer;
  }
  return baseline;
}

}  // namespace gridmark::codegen
