#include "codegen/emit/evaluator.h"

#include "codegen/emit/copy_op.h"
#include "codegen/internal/types.h"

namespace gridmark::codegen {

Point Point::InMatrix(const LoopGroups& loops, const Position& at, int lanes, bool along_cols) {
  return {{{loops.batch, at.batch}, {loops.rows, at.row}, {loops.cols, at.col}},
          lanes,
          along_cols ? 2 : 1};
}

Index Evaluator::OffsetOf(const Linear& position, int lane) {
  if (const std::optional<int64_t> stride = LaneStride(position); stride && lane > 0) {
    return OffsetOf(position, 0) + lane * *stride;
  }
  Index offset = position.offset;
  for (auto [i, coordinate] : llvm::enumerate(point_.coordinates)) {
    const Index value = coordinate.value + (std::cmp_equal(i, point_.lane_coordinate) ? lane : 0);
    offset = offset + codegen::OffsetOf(MakeAxis(nest_, coordinate.loops, position), value);
  }
  return offset;
}

Index Evaluator::Locate(const Access& access, int lane) {
  const Index offset = OffsetOf(access.at, lane);
  if (!access.lookup) return offset;
  const auto& [table, at, stride, count] = *access.lookup;
  return offset + LookUp(k_, table, OffsetOf(at, lane), count) * stride;
}

Axis Evaluator::LaneAxis(const Linear& position) const {
  return MakeAxis(nest_, point_.coordinates[point_.lane_coordinate].loops, position);
}

std::optional<int64_t> Evaluator::LaneStride(const Linear& position) const {
  if (point_.lanes == 1) return 0;
  const Axis axis = LaneAxis(position);
  if (!axis.IsEven() && axis.parts.back().size % point_.lanes != 0) return std::nullopt;
  return axis.stride();
}

// More than one where a few neighbouring lanes take their codes from each of successive bytes.
int Evaluator::LanesPerElement(const Access& access) const {
  if (LaneStride(access.at) || !access.bounds.empty() || access.lookup) return 1;
  const Axis axis = LaneAxis(access.at);
  const Axis::Part codes = axis.parts.back();
  const Axis::Part bytes = axis.parts.end()[-2];
  const bool is_shared = codes.stride == 0 && bytes.stride == 1 && point_.lanes % codes.size == 0 &&
                         bytes.size * codes.size % point_.lanes == 0;
  return is_shared ? codes.size : 1;
}

// How many elements one aligned access can serve.
int Evaluator::VectorWidth(const Access& access, int lanes_per_element) const {
  const auto spares_lanes = [&](const Bound& bound) { return LaneStride(bound.position) == 0; };
  if (!point_.has_vectors || (lanes_per_element == 1 && LaneStride(access.at) != 1) ||
      !llvm::all_of(access.bounds, spares_lanes) ||
      (access.lookup && LaneStride(access.lookup->at) != 0)) {
    return 1;
  }
  int64_t width = std::gcd(point_.lanes / lanes_per_element, access.at.offset);
  if (access.lookup) width = std::gcd(width, access.lookup->stride);
  for (auto [i, coordinate] : llvm::enumerate(point_.coordinates)) {
    Axis axis = MakeAxis(nest_, coordinate.loops, access.at);
    if (std::cmp_equal(i, point_.lane_coordinate))
      axis.parts.pop_back_n(lanes_per_element > 1 ? 2 : 1);
    for (const Axis::Part& part : axis.parts) width = std::gcd(width, part.stride);
  }
  return width;
}

Value Evaluator::IsInside(const Access& access, int lane) {
  Value inside;
  for (const Bound& bound : access.bounds) {
    inside = k_.And(inside, k_.IsWithin(OffsetOf(bound.position, lane), bound.limit));
  }
  return inside;
}

Values Evaluator::Preload(const Access& access) {
  for (const auto& [loaded, values] : loads_) {
    if (*loaded == access) return values;
  }
  const int sharing = LanesPerElement(access);
  const int width = VectorWidth(access, sharing);
  const bool is_broadcast = access.bounds.empty() && !access.lookup && LaneStride(access.at) == 0;
  const Type type = k_.TypeOf(k_.buffer(access.buffer).type);
  Values values;
  for (int lane = 0; lane < (is_broadcast ? 1 : point_.lanes); lane += width * sharing) {
    const Index offset = k_.Select(IsInside(access, lane), Locate(access, lane), 0);
    for (const Value element : k_.LoadElements(access.buffer, type, offset, width))
      values.append(sharing, element);
  }
  values.resize(point_.lanes, Value(values[0]));
  return loads_.emplace_back(&access, values).second;
}

Values Evaluator::OperandValues(int step, const Operand& operand, Type type) {
  if (!operand.access) {
    return Values(point_.lanes, operand.scalar ? CopyScalar(k_, operand.scalar) : k_.Zero(type));
  }
  const Access& access = *operand.access;
  if (const auto from = nest_.ProducerOf(access.buffer, step)) {
    // FoldCopies leaves a widening to the reader, which a load would do too.
    return llvm::map_to_vector(Result(from->first, from->second),
                               [&](Value value) { return Convert(k_.builder(), value, type); });
  }
  const Values loaded = Preload(access);
  const Value padding =
      access.bounds.empty() ? nullptr : Convert(k_.builder(), CopyScalar(k_, access.padding), type);
  const int width = VectorWidth(access);
  Values values;
  // Pairs of 16-bit elements share a register, and so can share a selection.
  if (padding && width > 1 && mlir::matchPattern(access.padding, mlir::m_PosZeroFloat()) &&
      loaded[0].getType().isFloat(16)) {
    for (int lane = 0; lane < point_.lanes; lane += width) {
      const Value run = k_.Pack(ArrayRef(loaded).slice(lane, width));
      for (const Value element :
           k_.Unpack(k_.Select(IsInside(access, lane), run, k_.Zero(run.getType()))))
        values.push_back(Convert(k_.builder(), element, type));
    }
    return values;
  }
  Value inside;
  for (int lane = 0; lane < point_.lanes; ++lane) {
    if (lane % width == 0) inside = IsInside(access, lane);
    const bool repeats = lane > 0 && !inside && loaded[lane] == loaded[0];
    values.push_back(repeats
                         ? Value(values[0])
                         : k_.Select(inside, Convert(k_.builder(), loaded[lane], type), padding));
  }
  return values;
}

Values Evaluator::Get(int step, Value value) {
  const Step& own = nest_.steps[step];
  if (values_.contains({step, value})) return values_.at({step, value});
  if (const Operand* operand = own.OperandOf(value)) {
    Set(step, value, OperandValues(step, *operand, value.getType()));
  } else if (value.getParentBlock() != own.body) {
    Set(step, value, CopyScalar(k_, value));
  } else {
    Compute(step, value.getDefiningOp());
  }
  return values_.at({step, value});
}

void Evaluator::Compute(int step, Operation* op) {
  const Values used = ScalarsUsedBy(op);
  const auto inputs = llvm::map_to_vector(used, [&](Value value) { return Get(step, value); });
  const bool is_uniform =
      op->getNumRegions() == 0 && !isa<linalg::IndexOp>(op) &&
      llvm::all_of(inputs, [](const Values& lanes) { return llvm::all_equal(lanes); });
  SmallVector<Values> results(op->getNumResults());
  for (int lane = 0; lane < (is_uniform ? 1 : point_.lanes); ++lane) {
    mlir::IRMapping mapping;
    for (auto [value, lanes] : llvm::zip_equal(used, inputs)) mapping.map(value, lanes[lane]);
    const auto position = [&](int dim) { return OffsetOf(nest_.steps[step].indices[dim], lane); };
    CopyOp(k_, op, {.position = position}, mapping);
    for (auto [result, lanes] : llvm::zip_equal(op->getResults(), results))
      lanes.push_back(mapping.lookup(result));
  }
  for (auto [result, lanes] : llvm::zip_equal(op->getResults(), results)) Set(step, result, lanes);
}

Values Evaluator::Result(int step, int result) {
  return results_.contains(step) ? results_.at(step) : Get(step, nest_.steps[step].Yielded(result));
}

Values Evaluator::Initial(int step, int result) {
  const Step& own = nest_.steps[step];
  return Get(step, own.body->getArgument(own.InitialOf(result)));
}

Values Evaluator::Term(int step, Value term, Type type) {
  Builder& b = k_.builder();
  const bool is_own = term.getParentBlock() == nest_.steps[step].body && term.getType() != type;
  if (auto extension = term.getDefiningOp<arith::ExtFOp>(); extension && is_own) {
    return Term(step, extension.getIn(), type);
  }
  auto product = is_own ? term.getDefiningOp<arith::MulFOp>() : nullptr;
  Values values = Get(step, product ? product.getLhs() : term);
  for (auto [lane, value] : llvm::enumerate(values)) {
    value = Convert(b, value, type);
    if (product)
      value = arith::MulFOp::create(b, value, Convert(b, Get(step, product.getRhs())[lane], type));
  }
  return values;
}

void Evaluator::Set(int step, Value value, ArrayRef<Value> lanes) {
  (values_[{step, value}] = Values(lanes)).resize(point_.lanes, lanes[0]);
}

void Evaluator::SetResult(int step, ArrayRef<Value> lanes) {
  (results_[step] = Values(lanes)).resize(point_.lanes, lanes[0]);
}

void Evaluator::SetSums(int step, ArrayRef<Value> sums) {
  const Step& own = nest_.steps[step];
  if (own.body == nullptr) return SetResult(step, sums);
  Builder& b = k_.builder();
  const Values initial = IsZero(own.operands.back().scalar) ? Values() : Initial(step, 0);
  Values values(sums);
  for (auto [lane, value] : llvm::enumerate(values)) {
    if (!initial.empty()) value = Add(b, value, Convert(b, initial[lane], value.getType()));
    value = Convert(b, value, own.Yielded(0).getType());
  }
  SetResult(step, values);
}

void Evaluator::Store(const Access& access, ArrayRef<Value> values, Value condition) {
  const int width = VectorWidth(access);
  k_.If(condition, [&] {
    for (int lane = 0; lane < point_.lanes; lane += width) {
      k_.StoreElements(access.buffer, values.slice(lane, width), OffsetOf(access.at, lane));
    }
  });
}

// Everything is computed first, since a result may overwrite an operand.
void Evaluator::StoreResults(int first_step, Value condition,
                             function_ref<bool(const Access&)> keep) {
  SmallVector<std::pair<const Access*, Values>> stores;
  for (int step = first_step; step < std::ssize(nest_.steps); ++step) {
    for (auto [i, result] : llvm::enumerate(nest_.steps[step].results)) {
      if (!nest_.unstored.contains(result.buffer) && (!keep || keep(result)))
        stores.emplace_back(&result, Result(step, i));
    }
  }
  for (const auto& [access, values] : stores) Store(*access, values, condition);
}

}  // namespace gridmark::codegen
