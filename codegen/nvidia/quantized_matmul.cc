// The codes are multiplied as they are, centred on zero, which 16-bit floats hold exactly. Scales
// and zero points are applied to the sums of each period, where that takes far fewer instructions:
//
//   sum(x * (code + shift) * scale) = (sum(x * code) + shift * sum(x)) * scale
#include "codegen/nvidia/quantized_matmul.h"

#include "codegen/emit/epilogue.h"
#include "codegen/emit/gpu_ops.h"
#include "codegen/internal/types.h"
#include "codegen/lower/math/number.h"
#include "codegen/nvidia/mma_sync_math.h"
#include "codegen/nvidia/nvvm.h"

namespace gridmark::codegen {
namespace {

using Geometry = QuantizedGeometry;

// A lane has this many chunks of codes in flight while it multiplies as many.
constexpr int kPiecesInFlight = 8;

// Turns the codes in a word into pairs of 16-bit floats, with no conversion instruction, of which a
// multiprocessor has few.
class CodeDecoder {
 public:
  CodeDecoder(Kernel& kernel, ElementType type, QuantizedFormat format)
      : k_(kernel),
        b_(kernel.builder()),
        format_(format),
        is_f16_(type == ElementType::kF16),
        pair_(mlir::VectorType::get(2, kernel.TypeOf(type))) {}

  Values Decode(Value word) {
    Values pairs;
    for (int bit = 0; bit < 16; bit += format_ == QuantizedFormat::kInt4 ? 4 : 8)
      pairs.push_back(
          AsWord(format_ == QuantizedFormat::kFp8 ? Fp8(word, bit) : Integers(word, bit)));
    return pairs;
  }

  Value Ones() { return AsWord(Both(1)); }

 private:
  Value Halves(uint32_t bits) { return k_.AsI32(static_cast<int32_t>(bits << 16 | bits)); }
  Value AsWord(Value pair) { return LLVM::BitcastOp::create(b_, b_.getI32Type(), pair); }
  Value Both(double value) {
    return arith::ConstantOp::create(
        b_, mlir::DenseElementsAttr::get(pair_, b_.getFloatAttr(pair_.getElementType(), value)));
  }

  // The least power of two whose last place is 1.
  double Base() const { return is_f16_ ? 1024 : 128; }

  // Base() plus each of two nibbles. ptxas would take two instructions for the AND and the OR.
  Value AboveBase(Value word, int bit) {
    const Values operands = {arith::ShRUIOp::create(b_, word, k_.AsI32(bit)), Halves(15),
                             Halves(is_f16_ ? 0x6400 : 0x4300)};
    return LLVM::BitcastOp::create(
        b_, pair_,
        Assembly(b_, b_.getI32Type(), operands, "lop3.b32 $0, $1, $2, $3, 0xea;", "=r,r,r,r"));
  }

  // A byte is 16 * (high - 8) + low.
  Value Integers(Value word, int bit) {
    const Value low = AboveBase(word, bit);
    if (format_ == QuantizedFormat::kInt4) return Add(b_, low, Both(-Base() - 8));
    return Add(
        b_, low,
        MultiplyAdd(b_, AboveBase(word, bit + 4), Both(16), Both(-16 * (Base() + 8) - Base())));
  }

  // Moves the exponent and the fraction into place, and corrects the bias by a product, which also
  // serves subnormal numbers. The two NaNs become 480 and -480.
  Value Fp8(Value word, int bit) {
    const Value high = arith::ShLIOp::create(b_, word, k_.AsI32(8 - bit));
    const Value magnitude = arith::ShRUIOp::create(
        b_, arith::AndIOp::create(b_, high, Halves(0x7F00)), k_.AsI32(is_f16_ ? 1 : 4));
    const Value bits =
        arith::OrIOp::create(b_, arith::AndIOp::create(b_, high, Halves(0x8000)), magnitude);
    return arith::MulFOp::create(b_, LLVM::BitcastOp::create(b_, pair_, bits),
                                 Both(is_f16_ ? 0x1p8 : 0x1p120));
  }

  Kernel& k_;
  Builder& b_;
  const QuantizedFormat format_;
  const bool is_f16_;
  const mlir::VectorType pair_;
};

class QuantizedEmitter {
 public:
  QuantizedEmitter(Kernel& kernel, const QuantizedDispatch& product)
      : k_(kernel),
        b_(kernel.builder()),
        product_(product),
        geometry_(product.geometry),
        type_(kernel.buffer(product.a.buffer).type),
        decoder_(kernel, type_, geometry_.format),
        tiles_(geometry_.ColumnTiles()),
        units_(geometry_.k / Geometry::kUnitDepth),
        pieces_(Geometry::kUnitDepth / geometry_.PieceDepth()),
        periods_(Geometry::kUnitDepth / geometry_.period),
        is_shifted_(product.weights.zero || product.weights.shift != 0),
        warp_(kernel.ThreadId() / kLanes),
        lane_(kernel.ThreadId() % kLanes) {
    const int64_t each = CeilDiv(units_, QuantizedGeometry::kWarps);
    rounds_ = CeilDiv(each, std::max(kPiecesInFlight / tiles_ / std::max(pieces_, periods_), 1));
    units_per_round_ = CeilDiv(each, rounds_);
  }

  void Emit() {
    k_.launch().grid[0] = geometry_.Blocks();
    k_.launch().block[0] = QuantizedGeometry::kWarps * kLanes;
    k_.launch().shared_bytes = std::max(k_.launch().shared_bytes, geometry_.SharedBytes());
    const size_t count = tiles_ * geometry_.RowTiles() * 4;
    Values state(count, k_.F32(0));
    state.append(Fetch(0));
    if (rounds_ > 1) {
      state = k_.For(1, rounds_, 1, state, [&](Index round, ValueRange carried) {
        const Values fetched = Fetch(round);
        k_.gpu().KeepOrder(k_);
        Values next = Multiply(round - 1, carried, count);
        next.append(fetched);
        return next;
      });
    }
    AddUpWarps(Multiply(rounds_ - 1, state, count));
  }

 private:
  bool IsRagged() const { return rounds_ * units_per_round_ * QuantizedGeometry::kWarps != units_; }
  Index UnitOf(const Index& round, int i) const {
    return (round * QuantizedGeometry::kWarps + warp_) * units_per_round_ + i;
  }
  Index Clamped(const Index& unit) const { return IsRagged() ? Min(unit, units_ - 1) : unit; }

  // For each unit and tile: the words of its codes, and then each period's scale and shift for both
  // columns. A unit past the end repeats the last, with scales of zero.
  Values Fetch(const Index& round) {
    const Quantization& weights = product_.weights;
    Values fetched;
    for (int i = 0; i < units_per_round_; ++i) {
      const Value exists = IsRagged() ? k_.Less(UnitOf(round, i), units_) : nullptr;
      const Index unit = Clamped(UnitOf(round, i));
      for (int tile = 0; tile < tiles_; ++tile) {
        const Index number = k_.BlockId() * tiles_ + tile;
        const Index words =
            (number * units_ + unit) * (pieces_ * Geometry::kPieceWords) + lane_ * 4;
        for (int piece = 0; piece < pieces_; ++piece)
          fetched.append(k_.LoadElements(product_.codes, b_.getI32Type(),
                                         words + piece * Geometry::kPieceWords, 4));
        for (int factor = 0; factor < 2 * periods_; ++factor) {
          const Index col = number * Geometry::kTileColumns + lane_ / 4 + factor % 2 * 8;
          const Position at{0, Min(col, geometry_.n - 1),
                            unit * Geometry::kUnitDepth + factor / 2 * geometry_.period};
          Evaluator evaluator(k_, product_.epilogue.nest,
                              Point::InMatrix(product_.weight_loops, at));
          const auto get = [&](const StepValue& value) {
            return numbers::Number(b_, evaluator.Get(value.step, value.value)[0]).ToF32().value();
          };
          fetched.push_back(k_.Select(exists, get(weights.scale), k_.F32(0)));
          const Value shift = k_.F32(weights.shift);
          fetched.push_back(weights.zero ? arith::SubFOp::create(b_, shift, get(*weights.zero))
                                         : shift);
        }
      }
    }
    return fetched;
  }

  // `state` is `count` sums, and then what was fetched for this round.
  Values Multiply(const Index& round, const Values& state, size_t count) {
    Values sums(ArrayRef(state).take_front(count));
    const size_t per_unit = (state.size() - count) / units_per_round_;
    for (int i = 0; i < units_per_round_; ++i) {
      for (int period = 0; period < periods_; ++period) {
        MultiplyPeriod(Clamped(UnitOf(round, i)), period,
                       ArrayRef(state).slice(count + i * per_unit, per_unit), sums);
      }
    }
    return sums;
  }

  // The four pairs of one column, for a step of the unit.
  Values PairsOf(ArrayRef<Value> words, int step, int half) {
    if (geometry_.format == QuantizedFormat::kInt4) return decoder_.Decode(words[2 * step + half]);
    Values pairs = decoder_.Decode(words[4 * step + half]);
    pairs.append(decoder_.Decode(words[4 * step + 2 + half]));
    return pairs;
  }

  void MultiplyPeriod(const Index& unit, int period, ArrayRef<Value> fetched, Values& sums) {
    const int row_tiles = geometry_.RowTiles();
    const size_t per_tile = fetched.size() / tiles_;
    Values products(sums.size(), k_.F32(0));
    Values inputs(row_tiles * 4, k_.F32(0));  // The sums of the input alone.
    const int steps = geometry_.period / Geometry::kStepDepth;
    for (int step = period * steps; step < (period + 1) * steps; ++step) {
      SmallVector<Values> columns;
      for (int i = 0; i < 2 * tiles_; ++i)
        columns.push_back(PairsOf(fetched.drop_front(i / 2 * per_tile), step, i % 2));
      const Index depth = unit * Geometry::kUnitDepth + lane_ % 4 * 8 + step * Geometry::kStepDepth;
      for (int rows = 0; rows < row_tiles; ++rows) {
        const Index row = Min(lane_ / 4 + rows * Geometry::kTileRows, geometry_.m - 1);
        const Values input = LoadWords(k_, product_.a, {0, row, depth});
        for (int tile = 0; tile < tiles_; ++tile) {
          MultiplyChunks(k_, type_, columns[2 * tile], columns[2 * tile + 1], input,
                         llvm::MutableArrayRef(products).slice((tile * row_tiles + rows) * 4, 4));
        }
        if (!is_shifted_) continue;
        const Values ones(4, decoder_.Ones());
        MultiplyChunks(k_, type_, ones, ones, input,
                       llvm::MutableArrayRef(inputs).slice(rows * 4, 4));
      }
    }
    for (auto [i, sum] : llvm::enumerate(sums)) {
      const ArrayRef<Value> factors = fetched.drop_front(i / inputs.size() * per_tile +
                                                         4 * pieces_ + 4 * period + i % 4 / 2 * 2);
      const Value shifted =
          is_shifted_ ? MultiplyAdd(b_, inputs[i % inputs.size()], factors[1], products[i])
                      : products[i];
      sum = MultiplyAdd(b_, shifted, factors[0], sum);
    }
  }

  // Through shared memory, as [warp] [row] [column].
  void AddUpWarps(const Values& sums) {
    const int cols = tiles_ * Geometry::kTileColumns;
    const int64_t results = geometry_.m * cols;
    const int per_tile = geometry_.RowTiles() * 4;
    for (const int i : llvm::seq<int>(sums.size())) {
      const int first_row = i % per_tile / 4 * Geometry::kTileRows + i % 2;
      if (first_row >= geometry_.m) continue;
      const Index row = lane_ % 4 * 2 + first_row;
      const Index col = lane_ / 4 + (i / per_tile * Geometry::kTileColumns + i % 4 / 2 * 8);
      k_.If(k_.Less(row, geometry_.m),
            [&] { k_.Store(k_.SharedMemory(), sums[i], warp_ * results + row * cols + col); });
    }
    k_.gpu().Barrier(k_);
    EpilogueEmitter epilogue(k_, product_.epilogue, 1, cols);
    k_.For(k_.ThreadId(), results, QuantizedGeometry::kWarps * kLanes, [&](Index i) {
      Value total = k_.F32(0);
      for (int warp = 0; warp < QuantizedGeometry::kWarps; ++warp)
        total = Add(b_, total, k_.Load(k_.SharedMemory(), b_.getF32Type(), i + warp * results));
      epilogue.Store({0, i / cols, k_.BlockId() * cols + i % cols}, total);
    });
  }

  Kernel& k_;
  Builder& b_;
  const QuantizedDispatch& product_;
  const Geometry& geometry_;
  const ElementType type_;
  CodeDecoder decoder_;
  const int tiles_;
  const int64_t units_;
  const int pieces_;   // Of a unit.
  const int periods_;  // Likewise.
  const bool is_shifted_;
  const Index warp_;
  const Index lane_;
  int64_t rounds_;
  int units_per_round_;
};

}  // namespace

void EmitQuantizedMatmul(Kernel& kernel, const QuantizedDispatch& product) {
  QuantizedEmitter(kernel, product).Emit();
}

// A thread makes one word. Columns past the last repeat it.
void EmitPackedCodes(Kernel& k, const QuantizedDispatch& product) {
  Builder& b = k.builder();
  const Geometry& geometry = product.geometry;
  const Quantization& weights = product.weights;
  const int bits = geometry.bits();
  const int count = 32 / bits;
  const int64_t extents[] = {geometry.Blocks() * geometry.ColumnTiles(),
                             geometry.k / geometry.PieceDepth(), Geometry::kPieceWords};
  k.ParallelFor(extents, count, [&](ArrayRef<Index> point) {
    const SmallVector<Index> own = Delinearize(point[2], {8, 4, 2, 2});
    const Index col = point[0] * Geometry::kTileColumns + own[0] + own[3] * 8;
    const Index depth = point[1] * geometry.PieceDepth() + own[1] * 8 +
                        own[2] * (bits == 4 ? Geometry::kStepDepth : count);
    Evaluator evaluator(
        k, product.epilogue.nest,
        Point::InMatrix(product.weight_loops, {0, Min(col, geometry.n - 1), depth}, count));
    Value word = k.AsI32(0);
    const Values codes = evaluator.Get(weights.code.step, weights.code.value);
    for (int i = 0; i < count; ++i) {
      Value code = codes[i];
      if (weights.format == QuantizedFormat::kFp8)
        code = arith::BitcastOp::create(b, b.getI8Type(),
                                        Convert(b, code, k.TypeOf(ElementType::kFp8)));
      code = arith::SubIOp::create(b, Convert(b, code, b.getI32Type()), k.AsI32(weights.lowest));
      code = arith::AndIOp::create(b, code, k.AsI32((1 << bits) - 1));
      word = arith::OrIOp::create(
          b, word, arith::ShLIOp::create(b, code, k.AsI32(i % 2 * 16 + i / 2 * bits)));
    }
    k.StoreElements(product.codes, word,
                    (point[0] * extents[1] + point[1]) * extents[2] + point[2]);
  });
}

}  // namespace gridmark::codegen
