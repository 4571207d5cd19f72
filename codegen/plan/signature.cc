#include "codegen/plan/signature.h"

#include "support/json.h"

namespace gridmark::codegen {
namespace {

// Types, attributes and op names are unique within their context, so their addresses name them.
class SignatureWriter {
 public:
  SignatureWriter(const Graph& graph, const std::vector<Buffer>& buffers)
      : graph_(graph), buffers_(buffers) {}

  Signature Take() && {
    for (const int buffer : signature_.buffers) {
      if (!unstored_.contains(buffer))
        signature_.largest = std::max(signature_.largest, buffers_[buffer].ElementCount());
    }
    return std::move(signature_);
  }

  template <typename... Ts>
  void All(const Ts&... things) {
    (Write(things), ...);
  }

  void Write(const LoopNestDispatch& d) {
    All(d.nest, d.f32_sums_in_f64, d.sampled_loop, d.noise);
    if (d.sampled_loop) All(Id{d.sample}, buffers_[d.sample].shape);
  }
  void Write(const RowsDispatch& d) {
    All(d.nest, d.loops, d.lanes, d.along_cols, d.threads_per_row, d.rows_per_block, d.unrolled,
        d.blocks_per_row, d.partials, d.update.has_value());
    // One index counts all columns, which may outnumber the elements of every operand.
    signature_.largest = std::max(signature_.largest, d.nest.ReductionLength());
  }
  void Write(const MatmulDispatch& d) {
    const MatmulProblem& p = d.problem;
    All(d.a, d.b, d.windows.has_value(), d.epilogue, p.m, p.n, p.k, p.type, p.a_k_major,
        p.b_k_major, p.tf32);
    if (d.handover) All(Id{d.handover->sums}, Id{d.handover->flags});
    // The JSON form has every option in the table, so a new one cannot be forgotten here.
    All(d.schedule.path, DumpJson(d.schedule.ToOptions()));
  }
  void Write(const AttentionDispatch& d) {
    All(d.q, d.k, d.v, d.epilogue, d.problem.type);
    // This fails to compile if the schedule gains a field.
    const auto& [path, queries, keys, depth, width, stages, splits] = d.schedule;
    All(path, queries, keys, depth, width, stages, splits);
    if (d.parts) All(d.parts->results, d.parts->statistics);
    if (d.order) Write(Id{*d.order});
  }
  void Write(const ClearDispatch& d) { Write(Id{d.buffer}); }
  void Write(const PackDispatch& d) { All(d.source, d.destination); }
  void Write(const SplitSumDispatch& d) {
    All(d.partials, d.parts, d.epilogue);
    if (d.softmax) All(d.softmax->statistics, d.softmax->scale, d.softmax->zeroes_nans);
  }
  void Write(const DepthwiseDispatch& d) {
    All(d.epilogue, d.order, d.lanes, d.slide_loop, d.tap_loop, d.outputs);
  }
  void Write(const ThinDispatch& d) { All(d.a, d.b, d.epilogue, d.tile_n); }
  // The format and the lowest code may follow from a buffer's range, and the rest from the nest.
  void Write(const QuantizedDispatch& d) {
    All(d.a, d.epilogue, Id{d.codes}, d.weights.format, d.weights.lowest);
  }
  void Write(const PackCodesDispatch& d) { Write(d.product); }
  void Write(const SharedDispatch& d) { Write(d.parts); }
  void Write(const Dispatch& d) {
    All(d.work.index(), d.is_setup, d.overlaps);
    std::visit([&](const auto& work) { Write(work); }, d.work);
  }

 private:
  struct Id {
    int buffer;
  };

  template <typename T>
    requires std::is_scalar_v<T>
  void Write(const T& number) {
    signature_.text.append(reinterpret_cast<const char*>(&number), sizeof(T));
  }
  template <std::ranges::range T>
  void Write(const T& items) {
    Write(std::size(items));
    for (const auto& item : items) Write(item);
  }
  template <typename T>
  void Write(const std::optional<T>& thing) {
    Write(thing.has_value());
    if (thing) Write(*thing);
  }

  void Write(Id id) {
    const size_t place = llvm::find(signature_.buffers, id.buffer) - signature_.buffers.begin();
    if (place == signature_.buffers.size()) signature_.buffers.push_back(id.buffer);
    All(place, buffers_[id.buffer].type, buffers_[id.buffer].ElementCount());
  }

  void Write(const NoiseModel& noise) {
    All(Id{noise.seed_buffer}, noise.reads_data, noise.f32_roundoff, noise.sum_roundoff,
        noise.term_roundoff, noise.operand_roundoff, noise.is_product, noise.truncates_operands);
  }
  void Write(const Linear& linear) { All(linear.offset, linear.strides); }
  void Write(const Bound& bound) { All(bound.position, bound.limit); }
  void Write(const Access& access) {
    All(Id{access.buffer}, access.at, access.bounds, access.padding, access.lookup);
  }
  template <typename T>
    requires std::same_as<T, Lookup> || std::same_as<T, MatrixLookup>
  void Write(const T& lookup) {
    All(Id{lookup.table}, lookup.at, lookup.stride, lookup.count);
  }
  void Write(const Operand& operand) { All(operand.access, operand.scalar); }
  void Write(const Loop& loop) { All(loop.extent, loop.reduced); }
  void Write(const LoopGroups& loops) { All(loops.batch, loops.rows, loops.cols); }
  void Write(const Epilogue& epilogue) {
    All(epilogue.nest, epilogue.step, epilogue.loops, epilogue.chosen_item);
  }
  void Write(const Axis::Part& part) { All(part.size, part.stride); }
  void Write(const MatrixIndex& index) {
    All(index.offset, index.batch.parts, index.rows.parts, index.cols.parts);
  }
  void Write(const MatrixBound& bound) { All(bound.position, bound.limit); }
  void Write(const MatrixView& view) {
    All(static_cast<const MatrixIndex&>(view), Id{view.buffer}, view.bounds, view.padding,
        view.lookup);
  }

  void Write(const Nest& nest) {
    All(nest.loops, nest.steps.size());
    unstored_.insert(nest.unstored.begin(), nest.unstored.end());
    for (const Step& step : nest.steps) {
      All(step.operands, step.results, step.indices, step.reduces);
      for (const Access& result : step.results) Write(nest.unstored.contains(result.buffer));
      if (step.body != nullptr) WriteBlock(*step.body);
    }
    if (!nest.explicit_loops) return;
    WriteOp(*nest.explicit_loops->op);
    for (const int buffer : nest.explicit_loops->private_buffers) Write(Id{buffer});
  }

  void WriteBlock(mlir::Block& block) {
    for (const Value argument : block.getArguments()) Define(argument);
    for (Operation& op : block) WriteOp(op);
  }

  void WriteOp(Operation& op) {
    All(op.getName().getAsOpaquePointer(), op.getAttrDictionary().getAsOpaquePointer(),
        op.getNumOperands());
    for (const Value operand : op.getOperands()) Write(operand);
    for (mlir::Region& region : op.getRegions()) {
      for (mlir::Block& block : region) WriteBlock(block);
    }
    for (const Value result : op.getResults()) Define(result);
  }

  void Define(Value value) {
    numbers_.try_emplace(value, numbers_.size() + 1);
    Write(value.getType().getAsOpaquePointer());
  }

  void Write(Value value) {
    if (value && isa<mlir::MemRefType>(value.getType())) {
      const View& view = graph_.ViewOf(value);
      return All(Id{view.buffer}, view.offset, view.sizes, view.strides);
    }
    if (value && !numbers_.contains(value)) WriteOp(*value.getDefiningOp());
    Write(numbers_.lookup(value));
  }

  const Graph& graph_;
  const std::vector<Buffer>& buffers_;
  Signature signature_;
  std::set<int> unstored_;
  llvm::DenseMap<Value, size_t> numbers_;
};

}  // namespace

Signature SignatureOf(const Graph& graph, const std::vector<Buffer>& buffers,
                      const Dispatch& dispatch) {
  SignatureWriter writer(graph, buffers);
  writer.Write(dispatch);
  return std::move(writer).Take();
}

}  // namespace gridmark::codegen
