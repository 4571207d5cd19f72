// Operators that read or write at positions which other tensors give.
#include "codegen/onnx/operators/operators.h"

namespace gridmark::codegen::onnx {
namespace {

// Wrong indices in the file are worth an error, where those of a run are only kept in bounds.
absl::Status CheckIndices(Node& n, size_t input, int64_t size) {
  GM_REQUIRE(size > 0 || n[input].size() == 0, "there is nothing to index");
  if (!n[input].constant()) return absl::OkStatus();
  for (const llvm::APInt& index : n[input].constant().getValues<llvm::APInt>()) {
    GM_REQUIRE(index.sge(-size) && index.slt(size), "the index ", index.getSExtValue(),
               " is outside an axis of ", size);
    if (n[input].constant().isSplat()) break;
  }
  return absl::OkStatus();
}

absl::Status Gather(Node& n) {
  const Tensor x = n[0];
  const Tensor indices = n[1];
  GM_ASSIGN_OR_RETURN(const int64_t axis, n.Axis(0, x.rank()));
  const int64_t size = x.dim(axis);
  GM_RETURN_IF_ERROR(CheckIndices(n, 1, size));
  Shape shape(x.shape());
  shape.insert(shape.erase(&shape[axis]), indices.shape().begin(), indices.shape().end());
  if (indices.constant() && indices.size() == 1) {
    GM_ASSIGN_OR_RETURN(const Shape index, n.KnownInts(1));
    return n.Return(n.Reshape(n.Slice(x, axis, (index[0] + size) % size, 1), shape));
  }
  const int64_t end = axis + indices.rank();
  return n.Return(n.Generate(shape, Along(indices, Range(axis, end)), [&](Scalars s) {
    SmallVector<Scalar> at = n.Indices(axis);
    at.push_back(Position(s[0], size));
    for (const int64_t loop : Range(end, shape.size())) at.push_back(n.Index(loop));
    return n.Extract(x, at);
  }));
}

absl::StatusOr<int64_t> AxisOfElements(Node& n) {
  GM_ASSIGN_OR_RETURN(const int64_t axis, n.Axis(0, n[0].rank()));
  GM_REQUIRE(n[1].rank() == n[0].rank() &&
                 llvm::all_of(OtherAxes(n[0].rank(), axis),
                              [&](int64_t other) { return n[1].dim(other) <= n[0].dim(other); }),
             "indices of ", ShapeText(n[1].shape()), " do not suit ", ShapeText(n[0].shape()));
  GM_RETURN_IF_ERROR(CheckIndices(n, 1, n[0].dim(axis)));
  return axis;
}

absl::Status GatherElements(Node& n) {
  GM_ASSIGN_OR_RETURN(const int64_t axis, AxisOfElements(n));
  return n.Return(TakeAlong(n, n[0], n[1], axis));
}

// One tensor for each coordinate in the last axis of `indices`.
Tensors Coordinates(Node& n, const Tensor& indices) {
  Tensors columns;
  for (int64_t i = 0; i < indices.dim(-1); ++i)
    columns.push_back(n.Unstack(indices, indices.rank() - 1, i));
  return columns;
}

absl::Status GatherND(Node& n) {
  const Tensor x = n[0];
  const int64_t batch = n.Int("batch_dims", 0);
  const int64_t outer = n[1].rank() - 1;
  GM_REQUIRE(batch >= 0 && batch <= outer && batch + n[1].dim(-1) <= x.rank() && x.size() > 0 &&
                 x.shape().take_front(batch) == n[1].shape().take_front(batch),
             "indices of ", ShapeText(n[1].shape()), " do not suit ", ShapeText(x.shape()));
  Shape shape(n[1].shape().drop_back());
  llvm::append_range(shape, x.shape().drop_front(batch + n[1].dim(-1)));
  SmallVector<Access> columns;
  for (const Tensor& column : Coordinates(n, n[1])) columns.push_back(Whole(column));
  return n.Return(n.Generate(shape, columns, [&](Scalars s) {
    SmallVector<Scalar> at = n.Indices(batch);
    for (const Scalar& index : s) at.push_back(Position(index, x.dim(at.size())));
    for (const int64_t loop : Range(outer, shape.size())) at.push_back(n.Index(loop));
    return n.Extract(x, at);
  }));
}

// Writes `updates` to the positions `targets` along one axis of `x`. The targets have the updates'
// first axes. As linalg cannot scatter, each element of the result looks through the updates.
Tensor Scatter(Node& n, const Tensor& x, const Tensor& targets, const Tensor& updates,
               int64_t axis) {
  const std::string reduction = n.Choice("reduction", {"none", "add", "mul", "max", "min"});
  if (updates.size() == 0) return x;
  const bool replaces = reduction == "none";
  const int64_t rank = replaces ? targets.rank() : x.rank();
  Shape loops(x.shape().take_front(rank));
  loops.push_back(updates.dim(axis));
  Axes follows = Range(0, rank);
  follows[axis] = rank;
  const Access target = Along(targets, ArrayRef(follows).take_front(targets.rank()));
  const auto hits = [&](const Scalar& index) {
    return Equal(Position(index, x.dim(axis)), n.Index(axis));
  };
  if (replaces) {
    const Tensor last = n.Reduce(loops, rank, target, Combiner::kMax, [&](Scalars s) {
      const Scalar update = n.Index(rank).To(n.builder().getI64Type());
      return Select(hits(s[0]), update, update.Like(-1));
    });
    return n.Generate(x.shape(), {Whole(x), Whole(last)}, [&](Scalars s) {
      SmallVector<Scalar> at = n.Indices(x.rank());
      at[axis] = Max(s[1], 0);
      return Select(s[1] < 0, s[0], n.Extract(updates, at));
    });
  }
  const Combiner combiner = reduction == "add"   ? Combiner::kSum
                            : reduction == "mul" ? Combiner::kProduct
                            : reduction == "max" ? Combiner::kMax
                                                 : Combiner::kMin;
  const Tensor all =
      n.Reduce(loops, rank, {target, Along(updates, follows)}, combiner, [&](Scalars s) {
        return Select(hits(s[0]), s[1], s[1].Like(NeutralOf(combiner))).Widened();
      });
  return n.Map({x, all},
               [&](Scalars s) { return Combine(combiner, s[0].Widened(), s[1]).To(x.type); });
}

absl::Status ScatterElements(Node& n) {
  GM_ASSIGN_OR_RETURN(const int64_t axis, AxisOfElements(n));
  GM_REQUIRE(n[1].shape() == n[2].shape(), "its indices and updates must have one shape");
  // The updates may cover only a corner of the other axes.
  const Axes others = OtherAxes(n[0].rank(), axis);
  Tensors wholes = {n[0]};
  for (const int64_t other : others) {
    wholes.push_back(n.Slice(wholes.back(), other, 0, n[1].dim(other)));
  }
  Tensor result = Scatter(n, wholes.pop_back_val(), n[1], n[2], axis);
  for (const int64_t other : llvm::reverse(others)) {
    const int64_t covered = n[1].dim(other);
    const Tensor rest = n.Slice(wholes.pop_back_val(), other, covered, n[0].dim(other) - covered);
    result = n.Concat({result, rest}, other);
  }
  return n.Return(result);
}

absl::Status ScatterND(Node& n) {
  const Tensor x = n[0];
  GM_REQUIRE(n[1].rank() > 0 && n[1].dim(-1) > 0 && n[1].dim(-1) <= x.rank() && x.size() > 0,
             "indices of ", ShapeText(n[1].shape()), " do not suit ", ShapeText(x.shape()));
  const int64_t depth = n[1].dim(-1);
  const int64_t count = n[1].size() / depth;
  const int64_t width = llvm::product_of(x.shape().drop_front(depth));
  const Tensor rows = n.Map(Coordinates(n, n[1]), [&](Scalars s) {
    Scalar row = Position(s[0], x.dim(0));
    for (int64_t i = 1; i < depth; ++i) row = row * x.dim(i) + Position(s[i], x.dim(i));
    return row.To(n.builder().getI64Type());
  });
  const Tensor result = Scatter(n, n.Reshape(x, {x.size() / width, width}), n.Reshape(rows, count),
                                n.Reshape(n[2], {count, width}), 0);
  return n.Return(n.Reshape(result, x.shape()));
}

// The positions of the elements that are not zero, in an input that must be known.
absl::StatusOr<Shape> FindNonZero(Node& n, size_t input) {
  GM_REQUIRE(n.IsKnown(input),
             "the size of its result depends on the data, but the compiled code is static. In "
             "PyTorch, replace x[mask] and nonzero() by torch.where(mask, x, other). In "
             "transformers, give a mixture of experts experts_implementation=\"batched_mm\"");
  GM_ASSIGN_OR_RETURN(const std::vector<double> values, n.KnownNumbers(input));
  Shape positions;
  for (auto [i, value] : llvm::enumerate(values)) {
    if (value != 0) positions.push_back(i);
  }
  return positions;
}

absl::Status NonZero(Node& n) {
  GM_ASSIGN_OR_RETURN(const Shape positions, FindNonZero(n, 0));
  Shape coordinates;
  for (int64_t axis = 0; axis < n[0].rank(); ++axis) {
    const int64_t stride = llvm::product_of(n[0].shape().drop_front(axis + 1));
    for (const int64_t at : positions) coordinates.push_back(at / stride % n[0].dim(axis));
  }
  return n.Return(n.Integers({n[0].rank(), std::ssize(positions)}, coordinates));
}

absl::Status Compress(Node& n) {
  const Tensor x = n.Has("axis") ? n[0] : n.Reshape(n[0], n[0].size());
  GM_ASSIGN_OR_RETURN(const int64_t axis, n.Axis(0, x.rank()));
  GM_ASSIGN_OR_RETURN(const Shape positions, FindNonZero(n, 1));
  GM_REQUIRE(n[1].size() <= x.dim(axis), "its condition is longer than its axis");
  return n.Return(n.Take(x, axis, positions));
}

absl::Status OneHot(Node& n) {
  const int64_t rank = n[0].rank() + 1;
  GM_ASSIGN_OR_RETURN(const int64_t axis, n.Axis(-1, rank));
  GM_ASSIGN_OR_RETURN(const double number, n.KnownNumber(1));
  GM_REQUIRE(number >= 1 && number <= 0x1p40, "its depth must be from 1 to 2^40");
  GM_REQUIRE(n[2].rank() == 1 && n[2].size() == 2, "it needs two values");
  const auto depth = static_cast<int64_t>(number);
  Shape shape(n[0].shape());
  shape.insert(shape.begin() + axis, depth);
  return n.Return(n.Generate(shape, Along(n[0], OtherAxes(rank, axis)), [&](Scalars s) {
    const Scalar index = s[0].To(n.builder().getIndexType());
    return n.Extract(n[2], Equal(Select(index < 0, index + depth, index), n.Index(axis)));
  }));
}

absl::Status Trilu(Node& n) {
  const int64_t rank = n[0].rank();
  const bool keeps_upper = n.Int("upper", 1) != 0;
  GM_REQUIRE(rank >= 2 && (!n[1] || n[1].size() == 1), "it needs matrices and one diagonal");
  const Tensor diagonal = n[1] ? n.Reshape(n[1], {}) : n.Integers({}, {0});
  return n.Return(n.Map({n[0], diagonal}, [&](Scalars s) {
    const Scalar offset = n.Index(rank - 1) - n.Index(rank - 2);
    const Scalar limit = s[1].To(offset.type);
    return Select(keeps_upper ? offset >= limit : offset <= limit, s[0], s[0].Like(0));
  }));
}

absl::Status ReverseSequence(Node& n) {
  GM_ASSIGN_OR_RETURN(const Axes axes,
                      NormalizeAxes({n.Int("batch_axis", 1), n.Int("time_axis", 0)}, n[0].rank()));
  return n.Return(n.Generate(n[0].shape(), Along(n[1], axes[0]), [&](Scalars s) {
    SmallVector<Scalar> at = n.Indices(n[0].rank());
    Scalar& time = at[axes[1]];
    const Scalar length = Min(s[0].To(time.type), n[0].dim(axes[1]));
    time = Select(time < length, length - 1 - time, time);
    return n.Extract(n[0], at);
  }));
}

// The negative log likelihood of the labels.
absl::StatusOr<Tensor> Loss(Node& n, const Tensor& scores) {
  const std::string reduction = n.Choice("reduction", {"mean", "sum", "none"});
  const Tensor labels = n[1];
  const int64_t classes = scores.dim(1);
  GM_REQUIRE(classes > 0 && (!n[2] || n[2].shape() == ArrayRef(classes)),
             "it needs classes, and one weight for each");
  const Type type = WideType(scores.type);
  const Tensor weights = n.Map(labels, [&](Scalars s) {
    const Scalar weight =
        n[2] ? n.Extract(n[2], Position(s[0], classes)).To(type) : Number(n.builder(), type, 1);
    if (!n.Has("ignore_index")) return weight;
    return Select(Equal(s[0], n.Int("ignore_index", 0)), weight.Like(0), weight);
  });
  Shape column(scores.shape());
  column[1] = 1;
  const Tensor picked =
      n.Reshape(TakeAlong(n, scores, n.Reshape(labels, column), 1), labels.shape());
  Tensor loss = n.Map({picked, weights}, [](Scalars s) {
    return Select(Equal(s[1], 0), s[1], -s[0].Widened() * s[1]);
  });
  const auto total = [&](const Tensor& x) {
    return n.Reduce(x.shape(), Range(0, x.rank()), Whole(x), Combiner::kSum, Multiply);
  };
  if (reduction != "none") loss = total(loss);
  if (reduction == "mean")
    loss = n.Map({loss, total(weights)}, [](Scalars s) { return s[0] / s[1]; });
  return n.Cast(loss, n[0].type);
}

absl::Status LossOp(Node& n, bool takes_logits) {
  GM_REQUIRE(n[0].rank() >= 2, "its scores need an axis of classes");
  const Tensor scores = takes_logits ? LogSoftmax(n, n[0], 1) : n[0];
  GM_ASSIGN_OR_RETURN(const Tensor loss, Loss(n, scores));
  return n.Return({loss, n.Cast(scores, n[0].type)});
}

}  // namespace

Scalar Position(const Scalar& index, int64_t size) {
  const Scalar i = index.To(index.b->getIndexType());
  return Clamp(Select(i < 0, i + size, i), 0, size - 1);
}

Tensor TakeAlong(TensorBuilder& b, const Tensor& x, const Tensor& indices, int64_t axis) {
  return b.Map(indices, [&](Scalars s) {
    SmallVector<Scalar> at = b.Indices(x.rank());
    at[axis] = Position(s[0], x.dim(axis));
    return b.Extract(x, at);
  });
}

void AddIndexing(OperatorTable& t) {
  t["Compress"] = {"xb", Compress};
  t["Gather"] = {"xi", Gather};
  t["GatherElements"] = {"xi", GatherElements};
  t["GatherND"] = {"xi", GatherND};
  t["NegativeLogLikelihoodLoss"] = {"Fi|F",
                                    [](Node& n) { return LossOp(n, /*takes_logits=*/false); }};
  t["NonZero"] = {"x", NonZero};
  t["OneHot"] = {"xxx", OneHot};
  t["ReverseSequence"] = {"xi", ReverseSequence};
  t["Scatter"] = t["ScatterElements"] = {"TiT", ScatterElements};
  t["ScatterND"] = {"TiT", ScatterND};
  t["SoftmaxCrossEntropyLoss"] = {"Fi|F", [](Node& n) { return LossOp(n, /*takes_logits=*/true); }};
  t["Trilu"] = {"x|i", Trilu};
}

}  // namespace gridmark::codegen::onnx
