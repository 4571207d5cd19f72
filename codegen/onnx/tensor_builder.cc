#include "codegen/onnx/tensor_builder.h"

#include <cmath>

#include "absl/strings/str_join.h"

namespace gridmark::codegen::onnx {
namespace {

constexpr size_t kMaxRank = 32;
constexpr double kMaxElements = 0x1p40;

using Groups = SmallVector<mlir::ReassociationIndices>;

// Cuts two shapes of one size, above 1, into as many groups of axes of equal size as there can be.
std::pair<Groups, Groups> MatchAxes(ArrayRef<int64_t> from, ArrayRef<int64_t> to) {
  Groups from_groups;
  Groups to_groups;
  size_t i = 0;
  size_t j = 0;
  for (int64_t left = llvm::product_of(from); left > 1;) {
    int64_t from_size = from[i];
    int64_t to_size = to[j];
    from_groups.emplace_back(1, i++);
    to_groups.emplace_back(1, j++);
    while (from_size != to_size) {
      if (from_size < to_size) {
        from_size *= from[i];
        from_groups.back().push_back(i++);
      } else {
        to_size *= to[j];
        to_groups.back().push_back(j++);
      }
    }
    left /= from_size;
  }
  while (i < from.size()) from_groups.back().push_back(i++);
  while (j < to.size()) to_groups.back().push_back(j++);
  return {from_groups, to_groups};
}

}  // namespace

mlir::DenseElementsAttr Tensor::constant() const {
  auto op = value.getDefiningOp<arith::ConstantOp>();
  return op ? dyn_cast<mlir::DenseElementsAttr>(op.getValue()) : nullptr;
}

Scalar Combine(Combiner combiner, const Scalar& x, const Scalar& y) {
  if (combiner == Combiner::kSum) return x + y;
  if (combiner == Combiner::kProduct) return x * y;
  return combiner == Combiner::kMax ? Max(x, y) : Min(x, y);
}

double NeutralOf(Combiner combiner) {
  if (combiner == Combiner::kSum) return 0;
  if (combiner == Combiner::kProduct) return 1;
  return combiner == Combiner::kMax ? -INFINITY : INFINITY;
}

std::string ShapeText(ArrayRef<int64_t> shape) {
  return absl::StrCat("[", absl::StrJoin(shape.take_front(kMaxRank), ", "),
                      shape.size() > kMaxRank ? ", ...]" : "]");
}

absl::Status CheckShape(ArrayRef<int64_t> shape) {
  if (shape.size() > kMaxRank) return BadInput("a tensor may have at most ", kMaxRank, " axes");
  double elements = 1;
  for (const int64_t size : shape) {
    if (size < 0) return BadInput("the shape ", ShapeText(shape), " has a negative size");
    elements *= std::max<int64_t>(size, 1);
  }
  if (elements <= kMaxElements) return absl::OkStatus();
  return BadInput("the shape ", ShapeText(shape), " has more than 2^40 elements");
}

Axes Range(int64_t first, int64_t end) {
  return llvm::to_vector(llvm::seq(first, std::max(first, end)));
}

Axes OtherAxes(int64_t rank, ArrayRef<int64_t> axes) {
  Axes others = Range(0, rank);
  llvm::erase_if(others, [&](int64_t axis) { return llvm::is_contained(axes, axis); });
  return others;
}

Access Along(const Tensor& tensor, ArrayRef<int64_t> loops) {
  Access access{tensor, {}};
  for (const int64_t loop : loops) {
    access.at.push_back(mlir::getAffineDimExpr(loop, tensor.type.getContext()));
  }
  return access;
}

mlir::RankedTensorType TensorBuilder::TypeOf(ArrayRef<int64_t> shape, Type type) {
  const absl::Status status = CheckShape(shape);
  Keep(status);
  return mlir::RankedTensorType::get(status.ok() ? Shape(shape) : Shape(shape.size(), 1),
                                     StorageType(type));
}

Tensor TensorBuilder::Constant(mlir::TypedAttr elements, Type type) {
  return {arith::ConstantOp::create(b_, elements), type};
}

Tensor TensorBuilder::Integers(ArrayRef<int64_t> shape, ArrayRef<int64_t> values) {
  const Type type = b_.getI64Type();
  return Constant(mlir::DenseElementsAttr::get(TypeOf(shape, type), values), type);
}

Tensor TensorBuilder::Numbers(ArrayRef<int64_t> shape, Type type, ArrayRef<double> values) {
  SmallVector<mlir::Attribute> elements;
  for (const double value : values) elements.push_back(NumberAttr(type, value));
  return Constant(mlir::DenseElementsAttr::get(TypeOf(shape, type), elements), type);
}

Tensor TensorBuilder::Empty(ArrayRef<int64_t> shape, Type type) {
  return {tensor::EmptyOp::create(b_, TypeOf(shape, type), ValueRange()), type};
}

Shape TensorBuilder::CommonShape(ArrayRef<int64_t> x, ArrayRef<int64_t> y) {
  Shape shape(x.size() < y.size() ? y : x);
  for (auto [size, other] :
       llvm::zip(llvm::reverse(shape), llvm::reverse(x.size() < y.size() ? x : y))) {
    if (size == 1) size = other;
    if (other == 1 || other == size) continue;
    Keep(BadInput("the shapes ", ShapeText(x), " and ", ShapeText(y), " do not broadcast"));
  }
  return shape;
}

Access TensorBuilder::Broadcast(const Tensor& tensor, ArrayRef<int64_t> shape) {
  Access access{tensor, {}};
  int64_t loop = std::ssize(shape) - tensor.rank();
  for (const int64_t size : tensor.shape()) {
    const bool follows = loop >= 0 && shape[loop] == size;
    if (!follows && size != 1) {
      Keep(BadInput("the shape ", ShapeText(tensor.shape()), " does not broadcast to ",
                    ShapeText(shape)));
    }
    access.at.push_back(follows ? b_.getAffineDimExpr(loop) : b_.getAffineConstantExpr(0));
    ++loop;
  }
  return access;
}

Tensor TensorBuilder::Generate(ArrayRef<int64_t> shape, ArrayRef<Access> inputs, Body body) {
  return Reduce(shape, {}, inputs, Combiner::kSum, body);
}

Tensor TensorBuilder::Map(ArrayRef<Tensor> inputs, Body body) {
  Shape shape;
  for (const Tensor& input : inputs) shape = CommonShape(shape, input.shape());
  SmallVector<Access> accesses;
  for (const Tensor& input : inputs) accesses.push_back(Broadcast(input, shape));
  return Generate(shape, accesses, body);
}

Tensor TensorBuilder::Reduce(ArrayRef<int64_t> loops, ArrayRef<int64_t> reduced,
                             ArrayRef<Access> inputs, Combiner combiner, Body body) {
  const auto map_of = [&](const Access& access) {
    return mlir::AffineMap::get(loops.size(), 0, access.at, b_.getContext());
  };
  Values operands;
  SmallVector<mlir::AffineMap> maps;
  auto block = std::make_unique<mlir::Block>();
  const Builder::InsertPoint outside = b_.saveInsertionPoint();
  b_.setInsertionPointToEnd(block.get());
  SmallVector<Scalar> elements;
  for (const Access& input : inputs) {
    const Tensor& x = input.tensor;
    if (reduced.empty() && x.size() == 1 && x.constant()) {
      const auto number = x.constant().getSplatValue<mlir::TypedAttr>();
      elements.push_back({&b_, arith::ConstantOp::create(b_, number), x.type});
      continue;
    }
    operands.push_back(x.value);
    maps.push_back(map_of(input));
    elements.push_back({&b_, block->addArgument(StorageType(x.type), b_.getLoc()), x.type});
  }
  Scalar result = body(elements);
  const Scalar so_far{&b_, block->addArgument(StorageType(result.type), b_.getLoc()), result.type};
  if (!reduced.empty()) result = Combine(combiner, so_far, result);
  linalg::YieldOp::create(b_, result.value);
  b_.restoreInsertionPoint(outside);

  const Axes kept = OtherAxes(loops.size(), reduced);
  Tensor init =
      Empty(llvm::map_to_vector(kept, [&](int64_t loop) { return loops[loop]; }), result.type);
  if (!reduced.empty()) {
    const Value neutral = result.Like(NeutralOf(combiner)).value;
    init.value = linalg::FillOp::create(b_, neutral, init.value).getResult(0);
  }
  if (llvm::is_contained(loops, 0)) return init;
  maps.push_back(map_of(Along(init, kept)));
  SmallVector<mlir::utils::IteratorType> kinds(loops.size(), mlir::utils::IteratorType::parallel);
  for (const int64_t loop : reduced) kinds[loop] = mlir::utils::IteratorType::reduction;
  auto op = linalg::GenericOp::create(b_, init.value.getType(), operands, init.value, maps, kinds);
  op.getRegion().push_back(block.release());
  return {op.getResult(0), result.type};
}

Scalar TensorBuilder::Index(int64_t loop) {
  return {&b_, linalg::IndexOp::create(b_, loop), b_.getIndexType()};
}

SmallVector<Scalar> TensorBuilder::Indices(int64_t count) {
  SmallVector<Scalar> indices;
  for (int64_t loop = 0; loop < count; ++loop) indices.push_back(Index(loop));
  return indices;
}

Scalar TensorBuilder::Extract(const Tensor& tensor, Scalars position) {
  Values indices;
  for (const Scalar& index : position) indices.push_back(index.To(b_.getIndexType()).value);
  return {&b_, tensor::ExtractOp::create(b_, tensor.value, indices), tensor.type};
}

Tensor TensorBuilder::Cast(const Tensor& x, Type type) {
  if (x.type == type) return x;
  if (StorageType(x.type) == StorageType(type) && !IsSubByte(type)) return {x.value, type};
  return Map(x, [&](Scalars s) { return s[0].To(type); });
}

Tensor TensorBuilder::Expand(const Tensor& x, ArrayRef<int64_t> shape) {
  if (x.shape() == shape) return x;
  return Generate(shape, Broadcast(x, shape), [](Scalars s) { return s[0]; });
}

Tensor TensorBuilder::Reshape(const Tensor& x, ArrayRef<int64_t> shape) {
  if (x.shape() == shape) return x;
  const mlir::RankedTensorType type = TypeOf(shape, x.type);
  if (type.getNumElements() != x.size()) {
    Keep(BadInput("the shape ", ShapeText(x.shape()), " cannot become ", ShapeText(shape)));
  }
  if (!status_.ok() || x.size() == 0) return Empty(shape, x.type);
  if (mlir::DenseElementsAttr known = x.constant()) return Constant(known.reshape(type), x.type);
  const auto [from, to] = x.size() == 1 ? std::pair<Groups, Groups>() : MatchAxes(x.shape(), shape);
  Value value = x.value;
  if (std::ssize(from) < x.rank()) value = tensor::CollapseShapeOp::create(b_, value, from);
  if (to.size() < shape.size()) value = tensor::ExpandShapeOp::create(b_, type, value, to);
  return {value, x.type};
}

Tensor TensorBuilder::Transpose(const Tensor& x, ArrayRef<int64_t> permutation) {
  if (llvm::is_sorted(permutation)) return x;
  Tensor init =
      Empty(llvm::map_to_vector(permutation, [&](int64_t axis) { return x.dim(axis); }), x.type);
  if (x.size() == 0) return init;
  return {linalg::TransposeOp::create(b_, x.value, init.value, permutation)->getResult(0), x.type};
}

Tensor TensorBuilder::Slice(const Tensor& x, int64_t axis, int64_t first, int64_t count,
                            int64_t step) {
  if (count <= 1) step = 1;
  if (count == x.dim(axis) && step == 1) return x;
  Shape shape(x.shape());
  shape[axis] = count;
  if (llvm::is_contained(shape, 0)) return Empty(shape, x.type);
  if (step < 0) {
    return Generate(shape, {}, [&](Scalars) {
      SmallVector<Scalar> at = Indices(x.rank());
      at[axis] = first - at[axis] * -step;
      return Extract(x, at);
    });
  }
  Shape offsets(x.rank(), 0);
  Shape steps(x.rank(), 1);
  offsets[axis] = first;
  steps[axis] = step;
  return {tensor::ExtractSliceOp::create(b_, TypeOf(shape, x.type), x.value, ValueRange(),
                                         ValueRange(), ValueRange(), offsets, shape, steps),
          x.type};
}

Tensor TensorBuilder::Unstack(const Tensor& x, int64_t axis, int64_t position) {
  Shape shape(x.shape());
  shape.erase(&shape[axis]);
  return Reshape(Slice(x, axis, position, 1), shape);
}

Tensor TensorBuilder::Take(const Tensor& x, int64_t axis, ArrayRef<int64_t> positions) {
  Shape shape(x.shape());
  shape[axis] = std::ssize(positions);
  return Generate(shape, Along(Integers(shape[axis], positions), axis), [&](Scalars s) {
    SmallVector<Scalar> at = Indices(x.rank());
    at[axis] = s[0];
    return Extract(x, at);
  });
}

Tensor TensorBuilder::Concat(ArrayRef<Tensor> parts, int64_t axis) {
  Shape shape(parts[0].shape());
  int64_t total = 0;
  Values values;
  for (const Tensor& part : parts) {
    if (part.rank() == parts[0].rank()) shape[axis] = part.dim(axis);
    if (part.shape() != ArrayRef(shape)) {
      Keep(BadInput("the shapes ", ShapeText(parts[0].shape()), " and ", ShapeText(part.shape()),
                    " cannot be joined on axis ", axis));
    }
    total += shape[axis];
    if (part.size() > 0) values.push_back(part.value);
  }
  shape[axis] = total;
  const Type type = parts[0].type;
  if (values.empty()) return Empty(shape, type);
  if (values.size() == 1) return {values[0], type};
  return {tensor::ConcatOp::create(b_, TypeOf(shape, type), axis, values), type};
}

Tensor TensorBuilder::Pad(const Tensor& x, ArrayRef<int64_t> before, ArrayRef<int64_t> after,
                          Value padding) {
  Shape shape(x.shape());
  for (auto [size, low, high] : llvm::zip_equal(shape, before, after)) size += low + high;
  if (x.shape() == ArrayRef(shape)) return x;
  if (x.size() == 0)
    return {linalg::FillOp::create(b_, padding, Empty(shape, x.type).value).getResult(0), x.type};
  return {tensor::PadOp::create(b_, TypeOf(shape, x.type), x.value,
                                mlir::getAsIndexOpFoldResult(b_.getContext(), before),
                                mlir::getAsIndexOpFoldResult(b_.getContext(), after), padding),
          x.type};
}

}  // namespace gridmark::codegen::onnx
