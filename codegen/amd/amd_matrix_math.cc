#include "codegen/amd/amd_matrix_math.h"

#include "codegen/amd/amd_instructions.h"
#include "codegen/emit/vendor.h"
#include "codegen/internal/types.h"
#include "mlir/Dialect/AMDGPU/IR/AMDGPUDialect.h"

namespace gridmark::codegen {
namespace {

// Lane i of each group of 16 holds line i of either operand, and column i of the sums. For f16, as
// AMD's Matrix Instruction Calculator lists it:
//
//                                lanes 0-15          16-31               32-47     48-63
//     CDNA 2, 3  either operand  k 0-3               k 4-7               k 8-11    k 12-15
//                the sums        rows 0-3            4-7                 8-11      12-15
//     RDNA 3     either operand  k 0-15              k 0-15 again
//                the sums        rows 0, 2 ... 14    1, 3 ... 15
//     RDNA 4     either operand  k 0-3, 8-11         k 4-7, 12-15
//                the sums        rows 0-7            8-15
//
// Other types and CDNA 4 differ only in which elements of k a lane has. That never matters here, as
// a sum may take k in any order, if it is the same for both operands.
//
// Rows of a column would take a store each, so the operands are swapped: the instruction computes
// the transposed product, and a lane has columns of row lane % 16. On RDNA 3, B's columns are also
// fed in the order 0, 4, 1, 5, 2, 6, 3, 7, 8, 12 ..., which makes those columns runs of four.
constexpr int kSide = 16;
constexpr int kWordBytes = 4;
constexpr int kSumsPerStore = 4;

// A byte of OCP's E4M3 is half as much when it is read as E4M3FNUZ, whose exponent's bias is 8 and
// not 7. That holds from the subnormal numbers up to 448, so the sums are a quarter, exactly.
constexpr double kFnuzSumFactor = 4;

class AmdMatrixMath : public WarpMath {
 public:
  AmdMatrixMath(Kernel& kernel, const AmdInstruction& instruction, const WarpTile& warp)
      : k_(kernel),
        b_(kernel.builder()),
        instruction_(instruction),
        width_(ByteWidth(instruction.type)),
        groups_(kernel.vendor().hardware().lanes / kSide),
        run_(Repeats() ? kSumsPerStore : kSide / groups_),
        warp_(warp),
        left_line_(warp.lane % kSide),
        right_line_(Repeats() ? left_line_ / 8 * 8 + left_line_ % 2 * 4 + left_line_ / 2 % 4
                              : left_line_),
        k_group_(Repeats() ? 0 : warp.lane / kSide) {}

  FragmentLayout layout() const override { return FragmentLayout::Runs(warp_.lane, groups_, run_); }
  int threads() const override { return warp_.threads; }
  int depth() const override { return instruction_.Depth(); }

  // A vector for each block of 16 x 16, the blocks in row-major order.
  Values ZeroAccumulators() override {
    const auto type = mlir::VectorType::get(kSide / groups_, k_.TypeOf(SumType(instruction_.type)));
    return Values(warp_.rows / kSide * (warp_.cols / kSide), k_.Zero(type));
  }

  // E4M3FNUZ has no -0, whose byte 0x80 is its NaN, and takes OCP's NaNs, 0x7F and 0xFF, for
  // numbers. This mends those three in all bytes at once. No sum carries out of its byte.
  Value Recode(Value words) override {
    if (!instruction_.is_fnuz) return words;
    const auto constant = [&](uint32_t word) -> Value {
      return arith::ConstantOp::create(
          b_, mlir::DenseElementsAttr::get(cast<mlir::VectorType>(words.getType()),
                                           llvm::APInt(32, word)));
    };
    const auto each_byte = [&](uint32_t byte) { return constant(byte * 0x01010101U); };
    const auto both = [&](Value x, Value y) -> Value { return arith::AndIOp::create(b_, x, y); };
    const Value magnitude = both(words, each_byte(0x7F));
    const Value sign = both(words, each_byte(0x80));
    const Value sign_unless_zero = both(sign, Add(b_, magnitude, each_byte(0x7F)));
    const Value top_bit_if_nan = Add(b_, magnitude, each_byte(1));
    const Value shifted = arith::ShRUIOp::create(b_, top_bit_if_nan, constant(7));
    const Value one_if_nan = both(shifted, each_byte(1));
    return arith::OrIOp::create(b_, Add(b_, magnitude, one_if_nan), sign_unless_zero);
  }

  Values LoadLeft(const SharedTile& a, int k) override {
    return LoadFragments(a, warp_.row + left_line_, warp_.rows, k);
  }

  void MultiplyLeft(ArrayRef<Value> left, const SharedTile& b, int k, Values& sums) override {
    const Values right = LoadFragments(b, warp_.col + right_line_, warp_.cols, k);
    const int parts = depth() / instruction_.k;
    const int col_blocks = warp_.cols / kSide;
    for (int part = 0; part < parts; ++part) {
      for (auto [n, sum] : llvm::enumerate(sums)) {
        sum = MultiplyBlock(left[n / col_blocks * parts + part],
                            right[n % col_blocks * parts + part], sum);
      }
    }
  }

  // A lane's sums of one product serve as its elements of k in the next, and B is read to match.
  // CDNA 4 takes two blocks of them at once, and has CDNA 3's instruction for a last odd one.
  void MultiplyFragments(ArrayRef<Value> a, const SharedTile& b, Values& sums) override {
    const int run = kSide / instruction_.k_groups;
    const int depth = a.size() * groups_;
    const Index line = warp_.col + right_line_;
    for (int k = 0; k < depth; k += instruction_.k) {
      const int taken = std::min(instruction_.k, depth - k);
      const Values own = WordsOf(a.slice(k / groups_, taken / groups_));
      const Value left = OperandOf(Repeats() ? WithOtherGroup(own) : own);
      for (auto [n, sum] : llvm::enumerate(sums)) {
        sum = MultiplyBlock(left, OperandOf(LoadRuns(b, line, n * kSide, k, taken, run)), sum);
      }
    }
  }

  void VisitResults(const Values& sums, RunVisitor visit) override {
    const FragmentLayout fragment = layout();
    const Index top = warp_.row + fragment.row;
    const Index left = warp_.col + fragment.col;
    const int col_blocks = warp_.cols / kSide;
    for (auto [n, sum] : llvm::enumerate(sums)) {
      Values scalars = k_.Unpack(sum);
      if (instruction_.is_fnuz) {
        for (Value& scalar : scalars)
          scalar = arith::MulFOp::create(b_, scalar, k_.F32(kFnuzSumFactor));
      }
      const Index row = top + n / col_blocks * kSide;
      for (size_t i = 0; i < scalars.size(); i += kSumsPerStore) {
        visit(row, left + (n % col_blocks * kSide + fragment.ColOf(i)),
              ArrayRef(scalars).slice(i, kSumsPerStore));
      }
    }
  }

 private:
  // Whether both groups must hold the same operands, as on RDNA 3.
  bool Repeats() const { return instruction_.k_groups < groups_; }

  // B goes first, which transposes the product.
  Value MultiplyBlock(Value a, Value b, Value sum) {
    const auto lanes = dyn_cast<mlir::VectorType>(a.getType());
    const int k = instruction_.k_groups * (lanes ? lanes.getNumElements() : 1);
    if (k_.vendor().hardware().matrix_path == MatmulPath::kWmma) {
      return mlir::amdgpu::WMMAOp::create(b_, sum.getType(), /*m=*/kSide, /*n=*/kSide, k, b, a,
                                          sum);
    }
    auto mfma = mlir::amdgpu::MFMAOp::create(b_, sum.getType(), /*m=*/kSide, /*n=*/kSide, k,
                                             /*blocks=*/1, b, a, sum);
    mfma.setReducePrecision(instruction_.is_tf32);
    return mfma;
  }

  // Operands are cut and joined as 32-bit words, so that LLVM moves no single bytes.
  Values WordsOf(ArrayRef<Value> elements) {
    const auto words =
        mlir::VectorType::get(elements.size() * width_ / kWordBytes, b_.getI32Type());
    return k_.Unpack(LLVM::BitcastOp::create(b_, words, k_.Pack(elements)));
  }

  Value OperandOf(ArrayRef<Value> words) {
    const Type element = instruction_.is_fnuz ? b_.getType<mlir::Float8E4M3FNUZType>()
                                              : k_.TypeOf(instruction_.type);
    const int count = words.size() * kWordBytes / width_;
    if (count == 1) return arith::BitcastOp::create(b_, element, words[0]);
    const auto integers = mlir::VectorType::get(count, b_.getIntegerType(8 * width_));
    const Value bits = LLVM::BitcastOp::create(b_, integers, k_.Pack(words));
    return b_.createOrFold<arith::BitcastOp>(WithElement(integers, element), bits);
  }

  // A lane's words of `count` elements from k on, of which the groups take runs by turns. They are
  // those of the line `below` lines below `line`.
  Values LoadRuns(const SharedTile& tile, const Index& line, int below, int k, int count, int run) {
    run = std::min(run, tile.layout.chunk_elements);
    const auto type = mlir::VectorType::get(run * width_ / kWordBytes, b_.getI32Type());
    Values words;
    for (int first = k; first < k + count; first += instruction_.k_groups * run) {
      const Index offset = OffsetInTile(tile.layout, line, k_group_ * run, below, first);
      words.append(k_.Unpack(k_.Load(k_.Advance(tile.pointer, tile.element, offset), type, 0)));
    }
    return words;
  }

  // A lane loads whole chunks, and feeds them to as many instructions as they fill. These are the
  // operands of the successive ones, for every 16 lines in turn.
  Values LoadFragments(const SharedTile& tile, const Index& line, int lines, int k) {
    const int words_each = instruction_.ElementsPerLane() * width_ / kWordBytes;
    Values operands;
    for (int i = 0; i < lines; i += kSide) {
      const Values words = LoadRuns(tile, line, i, k, depth(), tile.layout.chunk_elements);
      for (size_t j = 0; j < words.size(); j += words_each)
        operands.push_back(OperandOf(ArrayRef(words).slice(j, words_each)));
    }
    return operands;
  }

  // A whole row in its order, from the runs that this lane and its twin in the other group have.
  Values WithOtherGroup(const Values& own) {
    const Value is_first = k_.Less(warp_.lane, kSide);
    const size_t words_per_run = run_ * width_ / kWordBytes;
    Values row(2 * own.size());
    for (auto [i, word] : llvm::enumerate(own)) {
      const Value other = k_.gpu().ShuffleWord(k_, word, kSide);
      const size_t at = i / words_per_run * words_per_run + i;
      row[at] = k_.Select(is_first, word, other);
      row[at + words_per_run] = k_.Select(is_first, other, word);
    }
    return row;
  }

  Kernel& k_;
  Builder& b_;
  const AmdInstruction instruction_;
  const int width_;
  const int groups_;
  const int run_;  // Adjacent columns among a lane's sums.
  const WarpTile warp_;
  const Index left_line_;  // This lane's among 16 of A.
  const Index right_line_;
  const Index k_group_;
};

}  // namespace

std::unique_ptr<WarpMath> CreateAmdMatrixMath(Kernel& kernel, ElementType type, bool tf32,
                                              const WarpTile& warp) {
  const MatrixGeneration generation = kernel.vendor().hardware().matrix_generation;
  return std::make_unique<AmdMatrixMath>(kernel, AmdInstruction::For(generation, type, tf32), warp);
}

}  // namespace gridmark::codegen
