#include "codegen/plan/plan.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace gridmark::codegen {
namespace {

std::string DescribeFusion(const Epilogue& epilogue) {
  return epilogue.step + 1 == std::ssize(epilogue.nest.steps) ? "" : ", fused epilogue";
}

std::string DescribeRows(const RowsDispatch& rows) {
  const Nest& nest = rows.nest;
  std::string text = absl::StrCat(nest.steps.size(), nest.steps.size() == 1 ? " op" : " ops",
                                  " on ", nest.Iterations() / nest.ReductionLength());
  if (!rows.loops.cols.empty()) absl::StrAppend(&text, " rows of ", nest.ReductionLength());
  if (rows.lanes > 1) absl::StrAppend(&text, ", vectors of ", rows.lanes);
  if (rows.threads_per_row > 1)
    absl::StrAppend(&text, ", ", rows.threads_per_row, " threads a row");
  if (rows.blocks_per_row > 1)
    absl::StrAppend(&text, rows.partials ? " in each of " : " in clusters of ", rows.blocks_per_row,
                    " blocks");
  return rows.update ? text + ", in place" : text;
}

std::string DescribeQuantized(const QuantizedDispatch& product) {
  const QuantizedGeometry& geometry = product.geometry;
  return absl::StrCat("mma.sync on ", geometry.format == QuantizedFormat::kFp8 ? "fp" : "int",
                      geometry.bits(), " weights, ", geometry.m, "x",
                      geometry.ColumnTiles() * QuantizedGeometry::kTileColumns,
                      DescribeFusion(product.epilogue));
}

std::string DescribeLoops(const LoopNestDispatch& plain) {
  const auto extents = llvm::map_to_vector(plain.nest.loops, [](Loop loop) { return loop.extent; });
  return absl::StrCat(plain.nest.explicit_loops ? "explicit loops, parallel over [" : "loops [",
                      absl::StrJoin(extents, "x"), "]", plain.sampled_loop ? ", sampled" : "");
}

}  // namespace

Epilogue Epilogue::Plain(int buffer, int64_t batch, int64_t rows, int64_t cols) {
  const Access result{.buffer = buffer, .at = {0, {rows * cols, cols, 1}}};
  return {.nest = {.loops = {{batch, false}, {rows, false}, {cols, false}},
                   .steps = {{.results = {result}}}},
          .loops = {{0}, {1}, {2}}};
}

SmallVector<const Access*> Epilogue::Loads() const {
  SmallVector<const Access*> loads;
  for (size_t i = step; i < nest.steps.size(); ++i) {
    const ArrayRef<Operand> all = nest.steps[i].operands;
    for (const Operand& operand : std::cmp_equal(i, step) ? all.take_back() : all) {
      if (operand.access && !nest.ProducerOf(operand.access->buffer, i))
        loads.push_back(&*operand.access);
    }
  }
  return loads;
}

int Epilogue::Cost() const {
  int cost = Loads().size();
  for (const Step& later : llvm::drop_begin(nest.steps, step + 1)) {
    cost += llvm::count_if(later.body->without_terminator(),
                           [](Operation& op) { return !isa<mlir::CastOpInterface>(op); });
  }
  return cost;
}

const char* KindOf(const Dispatch& dispatch) {
  return std::visit(
      llvm::makeVisitor(
          [](const LoopNestDispatch&) { return "loops"; },
          [](const RowsDispatch& rows) { return rows.loops.cols.empty() ? "map" : "reduce"; },
          [](const MatmulDispatch& matmul) {
            return matmul.problem.is_convolution ? "conv" : "matmul";
          },
          [](const AttentionDispatch&) { return "attention"; },
          [](const PackDispatch&) { return "pack"; }, [](const ClearDispatch&) { return "clear"; },
          [](const SplitSumDispatch&) { return "split_sum"; },
          [](const DepthwiseDispatch&) { return "depthwise"; },
          [](const ThinDispatch&) { return "conv"; },
          [](const QuantizedDispatch&) { return "matmul"; },
          [](const PackCodesDispatch&) { return "pack"; },
          [](const SharedDispatch& shared) { return KindOf(shared.parts[0]); }),
      dispatch.work);
}

std::string Describe(const Dispatch& dispatch) {
  const auto describe_matmul = [](const MatmulDispatch& matmul) {
    return absl::StrCat(matmul.schedule.ToString(),
                        matmul.windows ? absl::StrCat(", windows by ", matmul.windows->unit) : "",
                        DescribeFusion(matmul.epilogue));
  };
  const auto describe_attention = [](const AttentionDispatch& attention) {
    return attention.schedule.ToString() + (attention.problem.ahead ? ", causal" : "");
  };
  const auto describe_pack = [](const PackDispatch& pack) {
    return absl::StrCat("copy to ", pack.destination.rows.size(), " aligned rows of ",
                        pack.destination.cols.size());
  };
  const auto describe_sum = [](const SplitSumDispatch& sum) {
    return absl::StrCat("sum of ", sum.parts, " parts", DescribeFusion(sum.epilogue));
  };
  const auto describe_depthwise = [](const DepthwiseDispatch& conv) {
    return absl::StrCat(conv.outputs, " pixels of ", conv.lanes,
                        conv.lanes == 1 ? " channel" : " channels", " a thread",
                        DescribeFusion(conv.epilogue));
  };
  const auto describe_thin = [](const ThinDispatch& conv) {
    return absl::StrCat("thin mma.sync ", ThinDispatch::kWarps * ThinDispatch::kWarpRows, "x",
                        conv.tile_n, DescribeFusion(conv.epilogue));
  };
  const auto describe_shared = [](const SharedDispatch& shared) {
    return llvm::join(llvm::map_to_vector(shared.parts, Describe), "; ");
  };
  const std::string text = std::visit(
      llvm::makeVisitor(
          [](const LoopNestDispatch& d) { return DescribeLoops(d); },
          [](const RowsDispatch& d) { return DescribeRows(d); }, describe_matmul,
          describe_attention, describe_pack, describe_sum, describe_depthwise, describe_thin,
          describe_shared, [](const QuantizedDispatch& d) { return DescribeQuantized(d); },
          [](const PackCodesDispatch&) { return std::string("codes in the order of their lanes"); },
          [](const ClearDispatch&) { return std::string("zeros"); }),
      dispatch.work);
  return dispatch.is_setup ? text + ", at set-up" : text;
}

}  // namespace gridmark::codegen
