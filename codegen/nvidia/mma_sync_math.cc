#include "codegen/nvidia/mma_sync_math.h"

#include "codegen/emit/vendor.h"
#include "codegen/internal/types.h"
#include "codegen/nvidia/nvvm.h"

namespace gridmark::codegen {
namespace {

// Counted in bytes, the fragments of all types are alike (PTX ISA 9.7.14.5.7, .8 and .10). A line
// is a row of A or a column of B. Across the warp, one register holds a matrix of 8 lines by 16
// bytes of k, of which lane 4 * line + i has bytes 4i to 4i + 3.
//
// One ldmatrix loads four such matrices, 16 lines by 32 bytes. Lanes 8j to 8j + 7 give the
// addresses of the rows of register j (9.7.14.5.15), so they decide the order, which mma.sync wants
// thus:
//
//     A              bytes 0-15   16-31          B               bytes 0-15   16-31
//     rows 0-7       0            2              columns 0-7     0            1      One mma.sync
//     rows 8-15      1            3              columns 8-15    2            3      The next
//
// Of the 16 x 8 sums, lane 4 * row + i has columns 2i and 2i + 1 of that row, and then of row + 8.
constexpr int kLines = 16;
constexpr int kMmaDepthBytes = 32;

NVVM::MMATypes PtxType(ElementType type) {
  switch (type) {
    case ElementType::kF16:
      return NVVM::MMATypes::f16;
    case ElementType::kBF16:
      return NVVM::MMATypes::bf16;
    case ElementType::kF32:
      return NVVM::MMATypes::tf32;
    default:
      return NVVM::MMATypes::s8;
  }
}

// The operands are i32s.
void Mma(Builder& b, ElementType type, int m, int k, Values left, Values right,
         llvm::MutableArrayRef<Value> sums) {
  for (Value& word : llvm::concat<Value>(left, right)) {
    if (type == ElementType::kF16)
      word = LLVM::BitcastOp::create(b, mlir::VectorType::get(2, b.getF16Type()), word);
  }
  std::optional<NVVM::MMAIntOverflow> overflow;
  if (type == ElementType::kI8) overflow = NVVM::MMAIntOverflow::wrapped;
  const Value result = NVVM::MmaOp::create(
      b, StructOf(sums.front().getType(), sums.size()), left, right, ValueRange(sums),
      ArrayRef<int64_t>{m, 8, k}, std::nullopt, overflow, std::array{PtxType(type), PtxType(type)},
      std::array{NVVM::MMALayout::row, NVVM::MMALayout::col});
  llvm::copy(FieldsOf(b, result), sums.begin());
}

class MmaSyncMath : public WarpMath {
 public:
  MmaSyncMath(Kernel& kernel, ElementType type, const WarpTile& warp)
      : k_(kernel), type_(type), warp_(warp) {}

  FragmentLayout layout() const override { return FragmentLayout::Pairs(warp_.lane); }
  int threads() const override { return warp_.threads; }
  int depth() const override { return kMmaDepthBytes / ByteWidth(type_); }

  // Four for each block of 16 x 8, the blocks in row-major order.
  Values ZeroAccumulators() override {
    return Values(warp_.rows * warp_.cols / 32, k_.Zero(k_.TypeOf(SumType(type_))));
  }

  // Four registers for every 16 rows.
  Values LoadLeft(const SharedTile& a, int k) override {
    const Index matrix = warp_.lane / 8;
    Values left;
    for (int i = 0; i < warp_.rows; i += kLines) {
      left.append(
          LoadMatrices(a, warp_.row, i, k, /*line_half=*/matrix % 2, /*k_half=*/matrix / 2));
    }
    return left;
  }

  void MultiplyLeft(ArrayRef<Value> left, const SharedTile& b, int k, Values& sums) override {
    MultiplyBlocks(left, LoadRight(b, k), sums);
  }

  Values LoadOperands(const SharedTile& a, const SharedTile& b, int k) override {
    Values operands = LoadLeft(a, k);
    operands.append(LoadRight(b, k));
    return operands;
  }

  void MultiplyOperands(ArrayRef<Value> operands, Values& sums) override {
    const size_t left = warp_.rows / kLines * 4;
    MultiplyBlocks(operands.take_front(left), operands.drop_front(left), sums);
  }

  void MultiplyFragments(ArrayRef<Value> a, const SharedTile& b, Values& sums) override {
    const int per_lane = kLines * depth() / 32;
    for (int k = 0; !a.empty(); k += depth(), a = a.drop_front(per_lane)) {
      MultiplyLeft(PackPairs(k_, a.take_front(per_lane)), b, k, sums);
    }
  }

  // A lane has two columns of every eight. Neighbours trade them for four of every sixteen, so that
  // a store of 16-bit results fills whole sectors.
  void VisitResults(const Values& sums, RunVisitor visit) override {
    const Index top = warp_.row + warp_.lane / 4;
    const Index left = warp_.col + warp_.lane % 2 * 8 + warp_.lane % 4 / 2 * 4;
    const Value is_even = k_.IsZero(warp_.lane % 2);
    const auto by_lane = [&](Value even, Value odd) -> Value {
      return arith::SelectOp::create(k_.builder(), is_even, even, odd);
    };
    const int col_blocks = warp_.cols / 8;
    for (int half = 0; half < warp_.rows / 8; ++half) {
      for (int j = 0; j < col_blocks; j += 2) {
        const ArrayRef<Value> own =
            ArrayRef(sums).slice((half / 2 * col_blocks + j) * 4 + half % 2 * 2);
        Values run(4);
        for (int i = 0; i < 2; ++i) {
          const Value traded = k_.gpu().Shuffle(k_, by_lane(own[4 + i], own[i]), /*mask=*/1);
          run[i] = by_lane(own[i], traded);
          run[2 + i] = by_lane(traded, own[4 + i]);
        }
        visit(top + half * 8, left + j * 8, run);
      }
    }
  }

 private:
  // Two registers for every 8 columns.
  Values LoadRight(const SharedTile& b, int k) {
    const Index matrix = warp_.lane / 8;
    Values right;
    for (int j = 0; j < warp_.cols; j += kLines)
      right.append(
          LoadMatrices(b, warp_.col, j, k, /*line_half=*/matrix / 2, /*k_half=*/matrix % 2));
    return right;
  }

  void MultiplyBlocks(ArrayRef<Value> left, ArrayRef<Value> right, Values& sums) {
    const int col_blocks = warp_.cols / 8;
    for (int j = 0; j < col_blocks; ++j) {
      for (int i = 0; i < warp_.rows / kLines; ++i) {
        MultiplyBlock(left.slice(4 * i, 4), right.slice(2 * j, 2),
                      llvm::MutableArrayRef(sums).slice((i * col_blocks + j) * 4, 4));
      }
    }
  }

  // Each group of eight lanes names one matrix: the first or second 8 lines, and 16 bytes of k.
  // Unless the tile is K-major, a row in memory is one k of 8 lines, and ldmatrix transposes it.
  Values LoadMatrices(const SharedTile& tile, const Index& first, int i, int k,
                      const Index& line_half, const Index& k_half) {
    Builder& b = k_.builder();
    const bool k_major = tile.layout.k_major;
    const Index within = warp_.lane % 8;
    const Index line = first + (line_half * 8 + (k_major ? within : 0));
    const Index offset =
        OffsetInTile(tile.layout, line, k_half * (depth() / 2) + (k_major ? 0 : within), i, k);
    const Value loaded = NVVM::LdMatrixOp::create(
        b, StructOf(b.getI32Type(), 4), k_.Advance(tile.pointer, tile.element, offset), /*num=*/4,
        k_major ? NVVM::MMALayout::row : NVVM::MMALayout::col,
        b.getAttr<NVVM::LdStMatrixShapeAttr>(8, 8), NVVM::LdStMatrixEltType::B16);
    return FieldsOf(b, loaded);
  }

  // Turing's instructions take half the depth, and for i8 also half the rows.
  void MultiplyBlock(ArrayRef<Value> a, ArrayRef<Value> b, llvm::MutableArrayRef<Value> sums) {
    const auto mma = [&](int m, int k, ArrayRef<Value> left, ArrayRef<Value> right,
                         llvm::MutableArrayRef<Value> own) {
      Mma(k_.builder(), type_, m, k, Values(left), Values(right), own);
    };
    if (k_.vendor().hardware().matrix_generation != MatrixGeneration::kTuring)
      return mma(16, depth(), a, b, sums);
    for (int half = 0; half < 2; ++half) {
      if (type_ != ElementType::kI8) {
        mma(16, depth() / 2, a.slice(2 * half, 2), b[half], sums);
        continue;
      }
      mma(8, depth() / 2, a[2 * half], b[half], sums.take_front(2));
      mma(8, depth() / 2, a[2 * half + 1], b[half], sums.take_back(2));
    }
  }

  Kernel& k_;
  const ElementType type_;
  const WarpTile warp_;
};

}  // namespace

std::unique_ptr<WarpMath> CreateMmaSyncMath(Kernel& kernel, ElementType type,
                                            const WarpTile& warp) {
  return std::make_unique<MmaSyncMath>(kernel, type, warp);
}

Values LoadWords(Kernel& k, const MatrixView& view, const Position& at, Value valid) {
  const auto words = mlir::VectorType::get(4, k.builder().getI32Type());
  const Value from = k.Advance(k.BufferPointer(view.buffer), k.TypeOf(k.buffer(view.buffer).type),
                               k.Select(valid, Locate(k, view, at), 0));
  return k.Unpack(k.Select(valid, k.Load(from, words, 0), k.Zero(words)));
}

void MultiplyChunks(Kernel& kernel, ElementType type, ArrayRef<Value> upper, ArrayRef<Value> lower,
                    ArrayRef<Value> column, llvm::MutableArrayRef<Value> sums) {
  for (const int i : {0, 2}) {
    Mma(kernel.builder(), type, 16, 16, {upper[i], lower[i], upper[i + 1], lower[i + 1]},
        {column[i], column[i + 1]}, sums);
  }
}

}  // namespace gridmark::codegen
