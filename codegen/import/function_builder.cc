#include "codegen/import/function_builder.h"

#include "codegen/internal/context.h"
#include "codegen/internal/model_module.h"
#include "codegen/internal/types.h"
#include "mlir/IR/Verifier.h"

namespace gridmark::codegen {
namespace {

// The reassociation between a tensor of `rank` and one in which `dimension` is two.
SmallVector<mlir::ReassociationIndices> PairAt(int rank, int dimension) {
  SmallVector<mlir::ReassociationIndices> groups(rank);
  for (int i = 0; i <= rank; ++i) groups[i <= dimension ? i : i - 1].push_back(i);
  return groups;
}

}  // namespace

FunctionBuilder::FunctionBuilder(mlir::MLIRContext* context, llvm::StringRef name)
    : b_(mlir::UnknownLoc::get(context), context), module_(ModuleOp::create(b_.getLoc())) {
  b_.setInsertionPointToStart(module_->getBody());
  function_ = func::FuncOp::create(b_, name, b_.getFunctionType({}, {}));
  b_.setInsertionPointToStart(function_.addEntryBlock());
}

Value FunctionBuilder::AddArgument(ArrayRef<int64_t> sizes, ElementType type) {
  return function_.front().addArgument(
      mlir::RankedTensorType::get(sizes, ToMlirType(b_.getContext(), type)), b_.getLoc());
}

Value FunctionBuilder::AddWeights(ArrayRef<int64_t> sizes, ElementType type, double min,
                                  double max) {
  const Value weights = AddArgument(sizes, type);
  const int last = function_.front().getNumArguments() - 1;
  function_.setType(b_.getFunctionType(function_.front().getArgumentTypes(), {}));
  function_.setArgAttr(last, kWeightAttribute, b_.getUnitAttr());
  function_.setArgAttr(last, kRangeAttribute, b_.getDenseF64ArrayAttr({min, max}));
  return weights;
}

Value FunctionBuilder::Table(ArrayRef<int64_t> sizes, ArrayRef<int32_t> entries) {
  return arith::ConstantOp::create(
      b_,
      mlir::DenseElementsAttr::get(mlir::RankedTensorType::get(sizes, b_.getI32Type()), entries));
}

Value FunctionBuilder::Empty(ArrayRef<int64_t> sizes, ElementType type) {
  return tensor::EmptyOp::create(b_, sizes, ToMlirType(b_.getContext(), type));
}

Value FunctionBuilder::Zeros(ArrayRef<int64_t> sizes, ElementType type) {
  const Value zero = Scalar(0, type);
  return linalg::FillOp::create(b_, zero, Empty(sizes, type)).getResult(0);
}

Value FunctionBuilder::Scalar(double value, ElementType type) {
  const Type scalar = ToMlirType(b_.getContext(), type);
  if (IsFloat(type)) return arith::ConstantOp::create(b_, b_.getFloatAttr(scalar, value));
  return arith::ConstantOp::create(b_, b_.getIntegerAttr(scalar, static_cast<int64_t>(value)));
}

Value FunctionBuilder::Cast(Value input, ElementType type) {
  if (ToElementType(cast<mlir::ShapedType>(input.getType()).getElementType()) == type) return input;
  return linalg::CopyOp::create(b_, input, Empty(SizesOf(input), type)).getResult(0);
}

Value FunctionBuilder::Split(Value input, int dimension, int64_t outer) {
  const auto type = cast<mlir::RankedTensorType>(input.getType());
  Sizes sizes(type.getShape());
  sizes[dimension] /= outer;
  sizes.insert(sizes.begin() + dimension, outer);
  return tensor::ExpandShapeOp::create(b_, type.clone(sizes), input,
                                       PairAt(type.getRank(), dimension));
}

Value FunctionBuilder::Join(Value input, int dimension) {
  return tensor::CollapseShapeOp::create(b_, input, PairAt(SizesOf(input).size() - 1, dimension));
}

mlir::AffineMap FunctionBuilder::Map(unsigned count, ArrayRef<unsigned> loops) {
  return mlir::AffineMap::getMultiDimMapWithTargets(count, loops, b_.getContext());
}

Value FunctionBuilder::Generic(ValueRange inputs, Value init, ArrayRef<mlir::AffineMap> maps,
                               Body body) {
  return MakeGeneric(b_, inputs, init, maps, body);
}

Value MakeGeneric(Builder& outer, ValueRange inputs, Value init, ArrayRef<mlir::AffineMap> maps,
                  FunctionBuilder::Body body) {
  using mlir::utils::IteratorType;
  SmallVector<IteratorType> iterators;
  for (unsigned loop = 0; loop < maps.back().getNumDims(); ++loop) {
    iterators.push_back(maps.back().isFunctionOfDim(loop) ? IteratorType::parallel
                                                          : IteratorType::reduction);
  }
  const auto build = [&](mlir::OpBuilder& inner, mlir::Location location, ValueRange elements) {
    Builder b(location, inner);
    linalg::YieldOp::create(b, body(b, elements));
  };
  return linalg::GenericOp::create(outer, mlir::TypeRange{init.getType()}, inputs, init, maps,
                                   iterators, build)
      .getResult(0);
}

Value FunctionBuilder::Contract(Value lhs, Value rhs, Value init, ArrayRef<mlir::AffineMap> maps) {
  return linalg::ContractOp::create(b_, mlir::TypeRange{init.getType()}, ValueRange{lhs, rhs}, init,
                                    b_.getAffineMapArrayAttr(maps))
      .getResult(0);
}

Value FunctionBuilder::Softmax(Value input) {
  const Value empty = Empty(SizesOf(input), ElementType::kF32);
  return linalg::SoftmaxOp::create(b_, mlir::TypeRange{input.getType()}, input, empty,
                                   SizesOf(input).size() - 1)
      ->getResult(0);
}

absl::StatusOr<mlir::OwningOpRef<ModuleOp>> FunctionBuilder::Finish(Value result) {
  func::ReturnOp::create(b_, result);
  function_.setType(b_.getFunctionType(function_.front().getArgumentTypes(), result.getType()));
  GM_RETURN_IF_ERROR(CaptureDiagnostics(b_.getContext(), [&] { return mlir::verify(*module_); }));
  return std::move(module_);
}

}  // namespace gridmark::codegen
