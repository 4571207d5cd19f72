#include <cmath>

#include "codegen/import/function_builder.h"
#include "codegen/import/iree_interface.h"
#include "codegen/import/iree_ops.h"
#include "codegen/import/parse_mlir.h"
#include "codegen/internal/context.h"
#include "codegen/internal/types.h"
#include "mlir/IR/TypeUtilities.h"

namespace gridmark::codegen {
namespace {

// The op is softmax(region(Q x K^T * scale) + mask) x V. Its operands are Q, K, V, the scale,
// perhaps the mask, and the output, each with an indexing map over the loops of both products.
class AttentionExpander {
 public:
  explicit AttentionExpander(Operation* op) : op_(op), b_(op->getLoc(), op) {
    llvm::append_range(
        maps_,
        op->getAttrOfType<mlir::ArrayAttr>("indexing_maps").getAsValueRange<mlir::AffineMapAttr>());
  }

  absl::StatusOr<Value> Expand() {
    SmallVector<mlir::AffineExpr> loops;
    for (const mlir::AffineExpr loop : maps_.back().getResults()) {
      if (Has(maps_[kQuery], loop)) loops.push_back(loop);
    }
    const size_t rows = loops.size();
    for (const mlir::AffineExpr loop : maps_[kKey].getResults()) {
      if (!Has(maps_[kQuery], loop)) loops.push_back(loop);
    }
    if (loops.size() != rows + 1)
      return ErrorAt(op_, "this attention has its keys along several dimensions");
    scores_map_ = mlir::AffineMap::get(maps_[0].getNumDims(), 0, loops, b_.getContext());

    const Value scores = Adjust(
        Product(ScaledQueries(), maps_[kQuery], op_->getOperand(kKey), maps_[kKey], scores_map_));
    const Value weights = linalg::SoftmaxOp::create(b_, mlir::TypeRange{scores.getType()}, scores,
                                                    Empty(scores_map_, b_.getF32Type()), rows)
                              ->getResult(0);
    const Value values = op_->getOperand(kValue);
    const Value sums = Product(Round(weights, scores_map_, values), scores_map_, values,
                               maps_[kValue], maps_.back());
    return Round(sums, maps_.back(), op_->getResult(0));
  }

 private:
  enum Position { kQuery, kKey, kValue, kScale, kMask };

  static bool Has(mlir::AffineMap map, mlir::AffineExpr loop) {
    return llvm::is_contained(map.getResults(), loop);
  }

  Value Empty(mlir::AffineMap map, Type element) {
    SmallVector<mlir::OpFoldResult> sizes;
    for (const mlir::AffineExpr loop : map.getResults()) {
      const Position owner = Has(maps_[kQuery], loop) ? kQuery : kValue;
      sizes.push_back(tensor::getMixedSize(b_, b_.getLoc(), op_->getOperand(owner),
                                           *maps_[owner].getResultPosition(loop)));
    }
    return tensor::EmptyOp::create(b_, sizes, element);
  }

  // The last of `maps` is that of `init`.
  Value Generic(ValueRange inputs, Value init, ArrayRef<mlir::AffineMap> maps,
                function_ref<Value(Builder&, ValueRange)> body) {
    const SmallVector<mlir::AffineMap> own = mlir::compressUnusedDims(maps);
    return MakeGeneric(b_, inputs, init, own, body);
  }

  Value Product(Value lhs, mlir::AffineMap left, Value rhs, mlir::AffineMap right,
                mlir::AffineMap result) {
    const Type sum = b_.getF32Type();
    const Value zero = arith::ConstantOp::create(b_, b_.getZeroAttr(sum));
    const Value zeros = linalg::FillOp::create(b_, zero, Empty(result, sum)).getResult(0);
    return Generic({lhs, rhs}, zeros, {left, right, result}, [&](Builder& b, ValueRange e) {
      return Add(b, e[2], arith::MulFOp::create(b, Convert(b, e[0], sum), Convert(b, e[1], sum)));
    });
  }

  Value Round(Value input, mlir::AffineMap map, Value like) {
    const Type element = mlir::getElementTypeOrSelf(like);
    if (mlir::getElementTypeOrSelf(input) == element) return input;
    return linalg::CopyOp::create(b_, input, Empty(map, element)).getResult(0);
  }

  // IREE scales the queries in their own type, so the check must allow for that rounding.
  Value ScaledQueries() {
    const Value queries = op_->getOperand(kQuery);
    const mlir::AffineMap map = maps_[kQuery];
    const Type element = mlir::getElementTypeOrSelf(queries);
    const Type type = IsFp8(element) ? b_.getF32Type() : element;
    return Generic(queries, Empty(map, type), {map, map}, [&](Builder& b, ValueRange e) -> Value {
      const Value scale = Convert(b, Convert(b, op_->getOperand(kScale), b.getF32Type()), type);
      return arith::MulFOp::create(b, Convert(b, e[0], type), scale);
    });
  }

  // Applies the op's region, and then its mask.
  Value Adjust(Value scores) {
    const Type f32 = b_.getF32Type();
    mlir::Block& region = op_->getRegion(0).front();
    const bool is_masked = op_->getNumOperands() > kMask + 1;
    Values inputs = {scores};
    SmallVector<mlir::AffineMap> maps = {scores_map_, scores_map_};
    if (is_masked) {
      inputs.push_back(op_->getOperand(kMask));
      maps.insert(maps.begin() + 1, maps_[kMask]);
    }
    return Generic(inputs, Empty(scores_map_, f32), maps, [&](Builder& b, ValueRange e) -> Value {
      mlir::IRMapping mapping;
      mapping.map(region.getArgument(0), Convert(b, e[0], region.getArgument(0).getType()));
      for (Operation& op : llvm::drop_end(region)) b.clone(op, mapping);
      const Value score = Convert(b, mapping.lookupOrDefault(region.back().getOperand(0)), f32);
      if (!is_masked) return score;
      if (!e[1].getType().isInteger()) return Add(b, score, Convert(b, e[1], f32));
      const Value is_visible = b.createOrFold<arith::TruncIOp>(b.getI1Type(), e[1]);
      return arith::SelectOp::create(b, is_visible, score,
                                     arith::ConstantOp::create(b, b.getF32FloatAttr(-HUGE_VALF)));
    });
  }

  Operation* op_;
  Builder b_;
  SmallVector<mlir::AffineMap> maps_;
  mlir::AffineMap scores_map_;
};

// Whether each query sees each key.
Value CausalMask(FunctionBuilder& f, ArrayRef<int64_t> sizes) {
  const unsigned rank = sizes.size();
  return f.Generic({}, f.Empty(sizes, ElementType::kI1), f.builder().getMultiDimIdentityMap(rank),
                   [&](Builder& b, ValueRange) -> Value {
                     const Value query = linalg::IndexOp::create(b, rank - 2);
                     const Value key = linalg::IndexOp::create(b, rank - 1);
                     return arith::CmpIOp::create(b, arith::CmpIPredicate::sle, key, query);
                   });
}

}  // namespace

absl::Status WriteIreeAttention(const AttentionShape& shape, const std::filesystem::path& output) {
  const std::unique_ptr<mlir::MLIRContext> context = CreateContext();
  context->allowUnregisteredDialects();
  FunctionBuilder f(context.get(), "attention");
  Builder& b = f.builder();
  constexpr int kHeadsDimension = 1;
  const auto argument = [&](int64_t heads, int64_t length, int64_t width) {
    return f.AddArgument({shape.batch, heads, length, width}, shape.dtype);
  };
  Values operands = {
      argument(shape.heads_q, shape.seq_q, shape.head_dim_qk),
      argument(shape.heads_kv, shape.seq_kv, shape.head_dim_qk),
      argument(shape.heads_kv, shape.seq_kv, shape.head_dim_v),
      f.Scalar(1 / std::sqrt(static_cast<double>(shape.head_dim_qk)), ElementType::kF32)};
  const bool is_grouped = shape.heads_q != shape.heads_kv;
  if (is_grouped) operands[0] = f.Split(operands[0], kHeadsDimension, shape.heads_kv);

  // The loops are those of the queries' rows, and then these three.
  const unsigned rows = SizesOf(operands[0]).size() - 1;
  const auto [value, feature, key] = std::array{rows, rows + 1, rows + 2};
  const auto of_rows = [&](unsigned last) {
    SmallVector<unsigned> loops = llvm::to_vector(llvm::seq(rows));
    loops.push_back(last);
    return f.Map(rows + 3, loops);
  };
  SmallVector<mlir::AffineMap> maps = {of_rows(feature), f.Map(rows + 3, {0, 1, key, feature}),
                                       f.Map(rows + 3, {0, 1, key, value}), f.Map(rows + 3, {})};
  if (shape.causal) {
    operands.push_back(CausalMask(f, {shape.seq_q, shape.seq_kv}));
    maps.push_back(f.Map(rows + 3, {rows - 1, key}));
  }
  Sizes sizes(SizesOf(operands[0]));
  sizes.back() = shape.head_dim_v;
  operands.push_back(f.Empty(sizes, shape.dtype));
  maps.push_back(of_rows(value));

  mlir::OperationState state(b.getLoc(), "iree_linalg_ext.attention", operands,
                             operands.back().getType(),
                             b.getNamedAttr("indexing_maps", b.getAffineMapArrayAttr(maps)));
  mlir::Block& body = state.addRegion()->emplaceBlock();
  const Value score = body.addArgument(b.getF32Type(), b.getLoc());
  body.push_back(
      Operation::create(mlir::OperationState(b.getLoc(), "iree_linalg_ext.yield", score, {})));
  const Value result = b.insert(Operation::create(state))->getResult(0);
  GM_ASSIGN_OR_RETURN(const mlir::OwningOpRef<ModuleOp> module,
                      f.Finish(is_grouped ? f.Join(result, kHeadsDimension) : result));
  return WriteGenericForm(*module, output);
}

absl::StatusOr<Value> ExpandIreeAttention(Operation* attention) {
  return AttentionExpander(attention).Expand();
}

}  // namespace gridmark::codegen
