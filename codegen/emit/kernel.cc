#include "codegen/emit/kernel.h"

#include <numeric>

#include "codegen/emit/vendor.h"
#include "codegen/hardware.h"
#include "codegen/internal/rounding.h"
#include "codegen/internal/types.h"
#include "mlir/IR/TypeUtilities.h"

namespace gridmark::codegen {
namespace {

constexpr unsigned kGlobalSpace = 1;
constexpr unsigned kSharedSpace = 3;
constexpr char kSharedName[] = "shared_memory";
constexpr int kThreadsPerBlock = 256;
constexpr int64_t kCpuIterationsPerBlock = 1 << 15;

// The parameters of a CpuKernel.
enum CpuParameter { kArguments, kBlock, kScratch };

// The margin leaves room for the offsets of tiles that reach past a buffer's end.
constexpr int64_t kMaxElementsFor32Bits = 1 << 29;

// Gathers the loads through `pointer`, and returns whether it has no other use.
bool IsOnlyLoaded(Value pointer, SmallVector<LLVM::LoadOp>& loads) {
  return llvm::all_of(pointer.getUsers(), [&](Operation* user) {
    if (isa<LLVM::GEPOp>(user)) return IsOnlyLoaded(user->getResult(0), loads);
    if (auto load = dyn_cast<LLVM::LoadOp>(user)) loads.push_back(load);
    return isa<LLVM::LoadOp>(user);
  });
}

}  // namespace

Kernel::Kernel(ModuleOp module, const std::string& name, const Vendor& vendor, const Graph& graph,
               const std::vector<Buffer>& buffers, int64_t largest)
    : vendor_(vendor),
      graph_(graph),
      buffers_(buffers),
      is_cpu_(vendor.hardware().IsCpu()),
      builder_(Builder::atBlockEnd(module.getLoc(), module.getBody())),
      index_type_(builder_.getIntegerType(!is_cpu_ && largest < kMaxElementsFor32Bits ? 32 : 64)),
      launch_{.kernel = name} {
  const Type pointer = builder_.getType<LLVM::LLVMPointerType>();
  SmallVector<Type> parameters;
  if (is_cpu_) parameters = {pointer, index_type_, pointer};
  function_ = LLVM::LLVMFuncOp::create(
      builder_, name,
      LLVM::LLVMFunctionType::get(builder_.getType<LLVM::LLVMVoidType>(), parameters));
  builder_.setInsertionPointToStart(function_.addEntryBlock(builder_));
}

// A load of an input counts as constant to LLVM and to ptxas, so either may move it above the wait.
// Neither moves a load above a branch that it cannot decide.
void Kernel::AwaitInputs() {
  if (!launch_.starts_early) return;
  auto branch =
      scf::IfOp::create(builder_, gpu().AwaitEarlierLaunch(*this), /*withElseRegion=*/false);
  builder_.setInsertionPointToStart(branch.thenBlock());
}

void Kernel::AddPart(function_ref<void()> part) {
  const int64_t first = block_in_part_ ? launch_.grid[0] : 0;
  block_in_part_ = Wrap(gpu().BlockId(builder_)) - first;
  // Only the part can tell its size.
  auto blocks = arith::ConstantOp::create(builder_, builder_.getZeroAttr(index_type_));
  If(arith::CmpIOp::create(builder_, arith::CmpIPredicate::ult, AsValue(*block_in_part_), blocks),
     part);
  blocks.setValueAttr(builder_.getIntegerAttr(index_type_, launch_.grid[0]));
  launch_.grid[0] += first;
}

Launch Kernel::Finish() {
  builder_.setInsertionPointToEnd(&function_.front());
  LLVM::ReturnOp::create(builder_, ValueRange());
  if (is_cpu_) {
    function_.setArgAttr(kScratch, "llvm.noalias", builder_.getUnitAttr());
    // These pointers come from an array, so LLVM cannot know that no store reaches an input. It
    // would leave what a broadcast input gives inside the loop, where its vectoriser takes
    // exponential time over a long chain of such values.
    for (const auto& [buffer, pointer] : pointers_) {
      SmallVector<LLVM::LoadOp> loads;
      if (!IsOnlyLoaded(pointer, loads)) continue;
      for (LLVM::LoadOp load : loads) load.setInvariant(true);
    }
  } else {
    const SmallVector<Type> parameters(function_.front().getArgumentTypes());
    function_.setFunctionType(
        LLVM::LLVMFunctionType::get(builder_.getType<LLVM::LLVMVoidType>(), parameters));
    for (auto [i, argument] : llvm::enumerate(launch_.arguments)) {
      if (argument.tensor_map) continue;
      // Each buffer is a separate allocation, and is passed once.
      function_.setArgAttr(i, "llvm.noalias", builder_.getUnitAttr());
      // LLVM would widen the last loads of an odd buffer to its alignment, past its end.
      const int64_t alignment = std::gcd<int64_t>(256, buffers_[argument.buffer].ByteSize());
      function_.setArgAttr(i, "llvm.align", builder_.getI64IntegerAttr(alignment));
    }
  }
  vendor_.MarkKernel(function_, launch_);
  return launch_;
}

const GpuOps& Kernel::gpu() const { return *vendor_.gpu(); }

void Kernel::ApproximateIfNarrow(const Nest& nest) {
  approximates_ = !is_cpu_ && llvm::all_of(nest.Writes(), [&](int index) {
    return IsFloat(buffer(index).type) && ByteWidth(buffer(index).type) == 2;
  });
}

Type Kernel::TypeOf(ElementType type) { return ToMlirType(builder_.getContext(), type); }

Index Kernel::Wrap(Value integer) { return {builder_, Convert(builder_, integer, index_type_)}; }

Value Kernel::Less(const Index& x, const Index& y) {
  if (x.IsConstant() && y.IsConstant() && x.constant() < y.constant()) return nullptr;
  const Value left = AsValue(x);
  return arith::CmpIOp::create(builder_, arith::CmpIPredicate::slt, left, AsValue(y));
}

Value Kernel::IsWithin(const Index& x, int64_t limit) {
  const Value left = AsValue(x);
  return arith::CmpIOp::create(builder_, arith::CmpIPredicate::ult, left, AsValue(limit));
}

Value Kernel::And(Value x, Value y) {
  if (!x || !y) return x ? x : y;
  return arith::AndIOp::create(builder_, x, y);
}

Value Kernel::Select(Value condition, Value then, Value otherwise) {
  return condition ? arith::SelectOp::create(builder_, condition, then, otherwise) : then;
}

Index Kernel::Select(Value condition, const Index& then, const Index& otherwise) {
  if (!condition) return then;
  const Value first = AsValue(then);
  return Wrap(Select(condition, first, AsValue(otherwise)));
}

Value Kernel::Zero(Type type) {
  return arith::ConstantOp::create(builder_, builder_.getZeroAttr(type));
}

Value Kernel::F32(double constant) {
  return arith::ConstantOp::create(builder_, builder_.getF32FloatAttr(constant));
}

Values Kernel::For(const Index& begin, const Index& end, const Index& step, ValueRange initial,
                   LoopBody body) {
  if (begin.IsConstant() && end.IsConstant() && step.IsConstant() &&
      CeilDiv(end.constant() - begin.constant(), step.constant()) == 1) {
    return body(begin, initial);
  }
  const Values bounds = {AsValue(begin), AsValue(end), AsValue(step)};
  auto loop = scf::ForOp::create(builder_, bounds[0], bounds[1], bounds[2], initial,
                                 [](mlir::OpBuilder&, mlir::Location, Value, ValueRange) {});
  const mlir::OpBuilder::InsertionGuard guard(builder_);
  builder_.setInsertionPointToStart(loop.getBody());
  scf::YieldOp::create(builder_, body(Wrap(loop.getInductionVar()), loop.getRegionIterArgs()));
  return loop.getResults();
}

void Kernel::For(const Index& begin, const Index& end, const Index& step,
                 function_ref<void(Index)> body) {
  For(begin, end, step, {}, [&](Index i, ValueRange) {
    body(i);
    return Values();
  });
}

Values Kernel::ForUnrolled(int64_t count, int at_once, Values state,
                           function_ref<void(const Index&, Values&)> body) {
  const int64_t whole = count / at_once * at_once;
  if (whole > 0) {
    state = For(0, whole, at_once, state, [&](Index first, ValueRange carried) {
      Values next = carried;
      for (int i = 0; i < at_once; ++i) body(first + i, next);
      return next;
    });
  }
  for (int64_t i = whole; i < count; ++i) body(i, state);
  return state;
}

void Kernel::If(Value condition, function_ref<void()> then, function_ref<void()> otherwise) {
  if (!condition) return then();
  auto branch = scf::IfOp::create(builder_, condition, static_cast<bool>(otherwise));
  const mlir::OpBuilder::InsertionGuard guard(builder_);
  builder_.setInsertionPointToStart(branch.thenBlock());
  then();
  if (!otherwise) return;
  builder_.setInsertionPointToStart(branch.elseBlock());
  otherwise();
}

Values Kernel::ReplaceIf(Value condition, const Values& values,
                         function_ref<Values()> replacement) {
  if (!condition) return replacement();
  auto branch = scf::IfOp::create(builder_, ValueRange(values).getTypes(), condition,
                                  /*withElseRegion=*/true);
  const mlir::OpBuilder::InsertionGuard guard(builder_);
  builder_.setInsertionPointToStart(branch.thenBlock());
  scf::YieldOp::create(builder_, replacement());
  builder_.setInsertionPointToStart(branch.elseBlock());
  scf::YieldOp::create(builder_, values);
  return branch.getResults();
}

void Kernel::ParallelFor(ArrayRef<int64_t> extents, int64_t cost,
                         function_ref<void(ArrayRef<Index>)> body) {
  if (is_cpu_) return ParallelForOnCpu(extents, cost, body);
  const int64_t points = llvm::product_of(extents, int64_t{1});
  // Smaller blocks spread little work over more multiprocessors.
  int threads = kThreadsPerBlock;
  while (!block_in_part_ && threads > 64 && points < threads * vendor_.hardware().multiprocessors)
    threads /= 2;
  launch_.block[0] = threads;
  launch_.grid[0] = CeilDiv(points, threads);
  const Index first = BlockId() * threads;
  const Index point = first + ThreadId();
  If(points % threads == 0 ? nullptr : Less(point, points),
     [&] { body(Delinearize(point, extents)); });
}

// A block takes some pieces of lines along the last extent, which LLVM can vectorise.
void Kernel::ParallelForOnCpu(ArrayRef<int64_t> extents, int64_t cost,
                              function_ref<void(ArrayRef<Index>)> body) {
  if (extents.empty()) return body({});
  const int64_t line = extents.back();
  const int64_t piece = std::min(RoundUp(CeilDiv(kCpuIterationsPerBlock, cost), 16), line);
  SmallVector<int64_t> piece_grid(extents);
  piece_grid.back() = CeilDiv(line, piece);
  const int64_t pieces = llvm::product_of(piece_grid, int64_t{1});
  const int64_t pieces_per_block = CeilDiv(kCpuIterationsPerBlock, piece * cost);
  launch_.grid[0] = CeilDiv(pieces, pieces_per_block);

  const Index first = BlockId() * pieces_per_block;
  For(first, Min(first + pieces_per_block, pieces), 1, [&](Index i) {
    SmallVector<Index> point = Delinearize(i, piece_grid);
    const Index begin = point.back() * piece;
    For(begin, Min(begin + piece, line), 1, [&](Index position) {
      point.back() = position;
      body(point);
    });
  });
}

Index Kernel::ThreadId() { return Wrap(gpu().ThreadId(builder_)); }

Index Kernel::BlockId() {
  if (block_in_part_) return *block_in_part_;
  return Wrap(is_cpu_ ? function_.getArgument(kBlock) : gpu().BlockId(builder_));
}

Value Kernel::AddParameter(Type type, const KernelArgument& argument) {
  launch_.arguments.push_back(argument);
  if (!is_cpu_) return function_.front().addArgument(type, builder_.getLoc());
  const mlir::OpBuilder::InsertionGuard guard(builder_);
  builder_.setInsertionPointToStart(&function_.front());
  const Value slot = Advance(function_.getArgument(kArguments), type, launch_.arguments.size() - 1);
  return LLVM::LoadOp::create(builder_, type, slot);
}

Value Kernel::BufferPointer(int buffer) {
  Value& pointer = pointers_[buffer];
  if (!pointer) {
    pointer = AddParameter(builder_.getType<LLVM::LLVMPointerType>(is_cpu_ ? 0 : kGlobalSpace),
                           {.buffer = buffer});
  }
  return pointer;
}

Value Kernel::TensorMapPointer(const KernelArgument& argument) {
  return AddParameter(builder_.getType<LLVM::LLVMPointerType>(), argument);
}

Value Kernel::SharedMemory() {
  if (is_cpu_) return function_.getArgument(kScratch);
  auto module = function_->getParentOfType<ModuleOp>();
  auto global = module.lookupSymbol<LLVM::GlobalOp>(kSharedName);
  if (!global) {
    // External and of size zero: the launch gives the size.
    Builder b = Builder::atBlockBegin(module.getLoc(), module.getBody());
    global = LLVM::GlobalOp::create(b, LLVM::LLVMArrayType::get(b.getI8Type(), 0), false,
                                    LLVM::Linkage::External, kSharedName, mlir::Attribute(),
                                    /*alignment=*/1024, kSharedSpace);
  }
  return LLVM::AddressOfOp::create(builder_, global);
}

Value Kernel::Advance(Value pointer, Type element, const Index& offset) {
  if (offset.Is(0)) return pointer;
  return LLVM::GEPOp::create(builder_, pointer.getType(),
                             IsFp8(element) ? builder_.getI8Type() : element, pointer,
                             AsValue(offset));
}

Value Kernel::AdvanceBytes(Value pointer, const Index& bytes) {
  return Advance(pointer, builder_.getI8Type(), bytes);
}

unsigned Kernel::AlignmentOf(Type type) const {
  const unsigned element = mlir::getElementTypeOrSelf(type).getIntOrFloatBitWidth() / 8;
  const auto lanes = dyn_cast<mlir::VectorType>(type);
  return lanes && !is_cpu_ ? element * lanes.getNumElements() : element;
}

Value Kernel::Load(Value pointer, Type type, const Index& offset) {
  if (IsFp8(type)) {
    return arith::BitcastOp::create(builder_, type,
                                    Load(pointer, WithElement(type, builder_.getI8Type()), offset));
  }
  if (type.isInteger(1) || type.isIndex()) {
    const Type stored = builder_.getIntegerType(type.isIndex() ? 64 : 8);
    return Convert(builder_, Load(pointer, stored, offset), type);
  }
  const Value address = Advance(pointer, mlir::getElementTypeOrSelf(type), offset);
  return LLVM::LoadOp::create(builder_, type, address, AlignmentOf(type));
}

void Kernel::Store(Value pointer, Value value, const Index& offset) {
  const Type type = value.getType();
  if (IsFp8(type)) {
    return Store(pointer,
                 arith::BitcastOp::create(builder_, WithElement(type, builder_.getI8Type()), value),
                 offset);
  }
  if (type.isInteger(1) || type.isIndex()) {
    const Type stored = builder_.getIntegerType(type.isIndex() ? 64 : 8);
    return Store(pointer, Convert(builder_, value, stored), offset);
  }
  const Value address = Advance(pointer, mlir::getElementTypeOrSelf(type), offset);
  LLVM::StoreOp::create(builder_, value, address, AlignmentOf(type));
}

Values Kernel::LoadRun(Value pointer, Type element, const Index& offset, int count) {
  if (count > 1 && !element.isInteger(1) && !element.isIndex()) {
    return Unpack(Load(pointer, mlir::VectorType::get(count, element), offset));
  }
  Values values;
  for (int i = 0; i < count; ++i) values.push_back(Load(pointer, element, offset + i));
  return values;
}

void Kernel::StoreRun(Value pointer, ArrayRef<Value> values, const Index& offset) {
  const Type element = values.front().getType();
  if (values.size() > 1 && !element.isInteger(1) && !element.isIndex()) {
    return Store(pointer, Pack(values), offset);
  }
  for (auto [i, value] : llvm::enumerate(values)) Store(pointer, value, offset + i);
}

Values Kernel::LoadElements(int index, Type type, const Index& offset, int count) {
  const ElementType stored = buffer(index).type;
  const int run = std::min(count, kChunkBytes / ByteWidth(stored));
  Values values;
  for (int i = 0; i < count; i += run)
    values.append(LoadRun(BufferPointer(index), TypeOf(stored), offset + i, run));
  for (Value& value : values) value = Convert(builder_, value, type);
  return values;
}

void Kernel::StoreElements(int index, ArrayRef<Value> values, const Index& offset) {
  const ElementType stored = buffer(index).type;
  const size_t run = std::min<size_t>(values.size(), kChunkBytes / ByteWidth(stored));
  const Values converted = llvm::map_to_vector(
      values, [&](Value value) { return Convert(builder_, value, TypeOf(stored)); });
  for (size_t i = 0; i < values.size(); i += run)
    StoreRun(BufferPointer(index), ArrayRef(converted).slice(i, run), offset + i);
}

Value Kernel::Pack(ArrayRef<Value> elements) {
  const auto type = mlir::VectorType::get(elements.size(), elements.front().getType());
  return vector::FromElementsOp::create(builder_, type, elements);
}

Values Kernel::Unpack(Value vector) {
  return vector::ToElementsOp::create(builder_, vector).getResults();
}

Index OffsetOf(const Axis& axis, const Index& position) {
  const auto sizes = llvm::map_to_vector(axis.parts, [](Axis::Part part) { return part.size; });
  Index offset;

  for (auto [coordinate, part] : llvm::zip_equal(Delinearize(position, sizes), axis.parts)) {
    offset = offset + coordinate * part.stride;
  }
  return offset;
}

Index OffsetOf(const MatrixIndex& index, const Position& position) {
  const Index matrix = OffsetOf(index.batch, position.batch) + index.offset;
  const Index row = matrix + OffsetOf(index.rows, position.row);
  return row + OffsetOf(index.cols, position.col);
}

Index LookUp(Kernel& k, int table, const Index& entry, int64_t count) {
  Builder& b = k.builder();
  const Type type =
      b.getIntegerType(std::max(8 * ByteWidth(k.buffer(table).type), count > INT32_MAX ? 64 : 32));
  const auto number = [&](int64_t value) { return Index(value).Materialize(b, type); };
  const Value raw =
      k.LoadElements(table, type, Min(entry, k.buffer(table).ElementCount() - 1), 1)[0];
  const Value is_negative = arith::CmpIOp::create(b, arith::CmpIPredicate::slt, raw, number(0));
  const Value wrapped = k.Select(is_negative, Add(b, raw, number(count)), raw);
  return k.Wrap(
      arith::MinSIOp::create(b, arith::MaxSIOp::create(b, wrapped, number(0)), number(count - 1)));
}

Index Locate(Kernel& kernel, const MatrixView& view, const Position& position) {
  const Index offset = OffsetOf(view, position);
  if (!view.lookup) return offset;
  const auto& [table, at, stride, count] = *view.lookup;
  return offset + LookUp(kernel, table, OffsetOf(at, position), count) * stride;
}

Value IsInside(Kernel& kernel, const MatrixView& view, const Position& position) {
  Value inside;
  for (const MatrixBound& bound : view.bounds) {
    inside = kernel.And(inside, kernel.IsWithin(OffsetOf(bound.position, position), bound.limit));
  }
  return inside;
}

}  // namespace gridmark::codegen
