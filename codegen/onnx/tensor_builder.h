// Builds linalg and tensor ops on static shapes, in the few forms that the operators need.
#pragma once

#include <memory>
#include <vector>

#include "codegen/onnx/scalar.h"

namespace gridmark::codegen::onnx {

using Shape = SmallVector<int64_t>;
using Axes = SmallVector<int64_t>;
using Scalars = ArrayRef<Scalar>;
using Body = function_ref<Scalar(Scalars)>;

struct Tensor {
  Value value;  // Null for an optional input that is absent.
  Type type;    // Of an element; see StorageType().
  // Set if this is a sequence of tensors. Its `value` then has no meaning.
  std::shared_ptr<const std::vector<Tensor>> items = nullptr;

  explicit operator bool() const { return value != nullptr; }
  ArrayRef<int64_t> shape() const { return cast<mlir::ShapedType>(value.getType()).getShape(); }
  int64_t rank() const { return std::ssize(shape()); }
  int64_t dim(int64_t axis) const { return shape()[axis < 0 ? axis + rank() : axis]; }
  int64_t size() const { return llvm::product_of(shape()); }
  bool is_float() const { return isa<mlir::FloatType>(type); }
  // Null unless it is a constant whose elements are at hand.
  mlir::DenseElementsAttr constant() const;
};
using Tensors = SmallVector<Tensor>;

// The element of a tensor that one iteration of a loop nest reads.
struct Access {
  Tensor tensor;
  SmallVector<mlir::AffineExpr> at;
};

enum class Combiner { kSum, kProduct, kMax, kMin };
Scalar Combine(Combiner combiner, const Scalar& x, const Scalar& y);
double NeutralOf(Combiner combiner);

// "[2, 3]"
std::string ShapeText(ArrayRef<int64_t> shape);
// Refuses negative sizes, more than 2^40 elements and more than 32 axes.
absl::Status CheckShape(ArrayRef<int64_t> shape);
// first, first + 1, ..., end - 1
Axes Range(int64_t first, int64_t end);
// The axes below `rank` that are not in `axes`.
Axes OtherAxes(int64_t rank, ArrayRef<int64_t> axes);

// Axis i of the tensor follows the loop `loops[i]`.
Access Along(const Tensor& tensor, ArrayRef<int64_t> loops);
inline Access Whole(const Tensor& tensor) { return Along(tensor, Range(0, tensor.rank())); }

// Shapes that do not fit leave an error in status(), and the building goes on with a stand-in.
class TensorBuilder {
 public:
  explicit TensorBuilder(Builder& b) : b_(b) {}

  Builder& builder() { return b_; }
  const absl::Status& status() const { return status_; }
  void Keep(const absl::Status& status) { status_.Update(status); }

  Tensor Constant(mlir::TypedAttr elements, Type type);
  Tensor Integers(ArrayRef<int64_t> shape, ArrayRef<int64_t> values);           // Of i64.
  Tensor Numbers(ArrayRef<int64_t> shape, Type type, ArrayRef<double> values);  // All, or a splat.
  Tensor Empty(ArrayRef<int64_t> shape, Type type);

  // NumPy's broadcasting.
  Shape CommonShape(ArrayRef<int64_t> x, ArrayRef<int64_t> y);
  Access Broadcast(const Tensor& tensor, ArrayRef<int64_t> shape);

  // A linalg.generic with a parallel loop for each axis. The result has the type of the body's.
  Tensor Generate(ArrayRef<int64_t> shape, ArrayRef<Access> inputs, Body body);
  // The same over inputs that are broadcast together.
  Tensor Map(ArrayRef<Tensor> inputs, Body body);
  // A linalg.generic that combines the body's results over the loops `reduced`. The other loops are
  // the result's axes. Each reduced loop must be, by itself, an axis of an input.
  Tensor Reduce(ArrayRef<int64_t> loops, ArrayRef<int64_t> reduced, ArrayRef<Access> inputs,
                Combiner combiner, Body body);

  // For use in a body: the positions of the first `count` loops, and the element at a position.
  Scalar Index(int64_t loop);
  SmallVector<Scalar> Indices(int64_t count);
  Scalar Extract(const Tensor& tensor, Scalars position);

  Tensor Cast(const Tensor& x, Type type);
  Tensor Expand(const Tensor& x, ArrayRef<int64_t> shape);
  Tensor Reshape(const Tensor& x, ArrayRef<int64_t> shape);
  Tensor Transpose(const Tensor& x, ArrayRef<int64_t> permutation);
  // `count` positions of one axis. The step may be negative.
  Tensor Slice(const Tensor& x, int64_t axis, int64_t first, int64_t count, int64_t step = 1);
  // One position of an axis, without that axis.
  Tensor Unstack(const Tensor& x, int64_t axis, int64_t position);
  // The given positions of one axis.
  Tensor Take(const Tensor& x, int64_t axis, ArrayRef<int64_t> positions);
  Tensor Concat(ArrayRef<Tensor> parts, int64_t axis);
  Tensor Pad(const Tensor& x, ArrayRef<int64_t> before, ArrayRef<int64_t> after, Value padding);

 private:
  mlir::RankedTensorType TypeOf(ArrayRef<int64_t> shape, Type type);

  Builder& b_;
  absl::Status status_;
};

}  // namespace gridmark::codegen::onnx
