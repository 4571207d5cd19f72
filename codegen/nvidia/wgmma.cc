#include "codegen/nvidia/wgmma.h"

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "codegen/nvidia/nvvm.h"
#include "codegen/nvidia/wgmma_geometry.h"

namespace gridmark::codegen {
namespace {

constexpr int kSpan = WgmmaGeometry::kSwizzleBytes;
constexpr int kBlockRows = WgmmaGeometry::kInstructionRows;
constexpr int kDepthBytes = 32;  // Of k, in one instruction.

NVVM::WGMMATypes WgmmaType(ElementType type) {
  switch (type) {
    case ElementType::kF16:
      return NVVM::WGMMATypes::f16;
    case ElementType::kBF16:
      return NVVM::WGMMATypes::bf16;
    case ElementType::kF32:
      return NVVM::WGMMATypes::tf32;
    case ElementType::kFp8:
      return NVVM::WGMMATypes::e4m3;
    default:
      return NVVM::WGMMATypes::s8;
  }
}

// The NVVM dialect has no op for the form that takes A from registers. Its operands are d, a,
// b-desc, scale-d, imm-scale-a, imm-scale-b and imm-trans-b (PTX ISA 9.7.15.5.2). The sums are both
// results and inputs, so they take two ranges of the assembly's numbers.
Values MultiplyFromRegisters(Builder& b, ArrayRef<Value> a, const StagedOperand& right,
                             Value descriptor, Values sums) {
  const int count = sums.size();
  const auto operands = [](int first, int number) {
    return "$" + absl::StrJoin(llvm::to_vector(llvm::seq(first, first + number)), ", $");
  };
  const absl::string_view type = ElementTypeName(right.type());
  const std::string text = absl::StrFormat(
      "wgmma.mma_async.sync.aligned.m64n%dk16.f32.%s.%s {%s}, {%s}, $%d, 1, 1, 1, %d;",
      right.extent(), type, type, operands(0, count), operands(2 * count, 4), 2 * count + 4,
      right.k_major() ? 0 : 1);
  const std::string constraints =
      absl::StrCat(absl::StrJoin(std::vector<std::string>(count, "=f"), ","), ",",
                   absl::StrJoin(llvm::to_vector(llvm::seq(count)), ","), ",r,r,r,r,l");
  sums.append(a.begin(), a.end());
  sums.push_back(descriptor);
  return FieldsOf(b, Assembly(b, StructOf(b.getF32Type(), count), sums, text, constraints));
}

// How wgmma finds an operand in shared memory (PTX ISA 9.7.15.5.1.2.2, "Matrix Descriptor Format").
// The address and the offsets count chunks of 16 bytes.
//
//     bits    63-62     51-49         45-32           29-16            13-0
//             swizzle   base offset   stride offset   leading offset   start address
//
// The base offset is 0, since every box starts where the swizzle's pattern does.
struct MatrixDescriptor {
  enum class Swizzle : uint64_t { kNone, k128Bytes, k64Bytes, k32Bytes };

  static constexpr int kAddressBits = 18;  // Of an address in bytes.
  static constexpr int kLeadingOffsetBit = 16;
  static constexpr int kStrideOffsetBit = 32;
  static constexpr int kSwizzleBit = 62;

  // Only the low half varies, so a descriptor takes one 32-bit addition.
  Value Encode(Kernel& kernel) const {
    Builder& b = kernel.builder();
    const Index low = start + (start_constant + (leading_offset << kLeadingOffsetBit));
    const Value high =
        Index(stride_offset << kStrideOffsetBit | static_cast<uint64_t>(swizzle) << kSwizzleBit)
            .Materialize(b, b.getI64Type());
    return arith::OrIOp::create(b, arith::ExtUIOp::create(b, b.getI64Type(), kernel.AsI32(low)),
                                high);
  }

  // The start address is the sum of these. It is that of the first element before swizzling.
  Index start;
  int64_t start_constant;
  // From one span along the contiguous dimension to the next (9.7.15.5.1.2.1.1).
  int64_t leading_offset;
  // From one group of 8 rows of a box to the next (9.7.15.5.1.2.1.2).
  int64_t stride_offset;
  Swizzle swizzle;
};

}  // namespace

StagedOperand::StagedOperand(Kernel& kernel, const MatrixView& view, const Layout& layout)
    : k_(kernel),
      cluster_(layout.cluster),
      type_(kernel.buffer(view.buffer).type),
      k_major_(layout.k_major),
      extent_(layout.extent),
      depth_(layout.depth),
      box_bytes_(kSpan * (k_major_ ? extent_ : depth_)),
      bytes_(SwizzledTileBytes(extent_, depth_, type_, k_major_)),
      lines_(view.rows.size()),
      last_lines_(layout.may_skip_missing && k_major_ && cluster_ == 1 && !layout.windows
                      ? (lines_ - 1) % extent_ + 1
                      : extent_) {
  const auto box = [&](int rows) {
    return TmaMatrix::Box{
        .rows = rows, .row_bytes = kSpan, .rounds_to_tf32 = type_ == ElementType::kF32};
  };
  if (last_lines_ == extent_ || lines_ > extent_) {
    whole_tiles_.emplace(kernel, k_major_ ? view : view.Transposed(),
                         box((k_major_ ? extent_ : depth_) / cluster_), layout.windows);
  }
  if (last_lines_ < extent_) short_tile_.emplace(kernel, view, box(last_lines_));
}

void StagedOperand::Prefetch() const {
  if (whole_tiles_) whole_tiles_->Prefetch();
  if (short_tile_) short_tile_->Prefetch();
}

Index StagedOperand::LoadedBytes(const Index& line) const {
  const int64_t short_bytes = bytes_ / extent_ * last_lines_;
  if (!short_tile_) return bytes_;
  return whole_tiles_ ? k_.Select(IsLastTile(line), Index(short_bytes), bytes_) : short_bytes;
}

void StagedOperand::Load(const Index& place, const Position& from, Value barrier) const {
  const Index skipped = k_.BlockId() % cluster_ * (box_bytes_ / kSpan / cluster_);
  const Index line = (k_major_ ? from.row : from.col) + skipped;
  const auto load = [&](const TmaMatrix& matrix) {
    for (int box = 0; box < bytes_ / box_bytes_; ++box) {
      const Index along = (k_major_ ? from.col : from.row) + box * kSpan / ByteWidth(type_);
      matrix.Load(k_.AdvanceBytes(k_.SharedMemory(), place + skipped * kSpan + box * box_bytes_),
                  {from.batch, line, along}, barrier, cluster_);
    }
  };
  if (whole_tiles_ && short_tile_) {
    k_.If(IsLastTile(from.row), [&] { load(*short_tile_); }, [&] { load(*whole_tiles_); });
  } else {
    load(whole_tiles_ ? *whole_tiles_ : *short_tile_);
  }
}

Value StagedOperand::Descriptor(const Index& place, const Index& i, int k) const {
  const int width = ByteWidth(type_);
  const int k_bytes = k * width;
  // MN-major, `i` is the first line of a box, and each line before it counts for a share of one.
  const Index first_line = i * ((k_major_ ? kSpan : box_bytes_ * width / kSpan) / kChunkBytes);
  const int64_t first_k = k_major_ ? k_bytes / kSpan * box_bytes_ + k_bytes % kSpan : k * kSpan;

  Builder& b = k_.builder();
  const Index shared_memory =
      k_.Wrap(LLVM::PtrToIntOp::create(b, b.getI32Type(), k_.SharedMemory())) %
      (1 << MatrixDescriptor::kAddressBits);
  const MatrixDescriptor descriptor = {
      .start = shared_memory / kChunkBytes + first_line + place / kChunkBytes,
      .start_constant = first_k / kChunkBytes,
      // K-major, an instruction stays within one span, and the ISA assumes a 1.
      .leading_offset = k_major_ ? 1 : box_bytes_ / kChunkBytes,
      .stride_offset = 8 * kSpan / kChunkBytes,
      .swizzle = MatrixDescriptor::Swizzle::k128Bytes};
  return descriptor.Encode(k_);
}

void StartProduct(Kernel& kernel, const StagedTile& a, const Index& row, const StagedTile& b,
                  Values& sums, bool accumulate) {
  Builder& builder = kernel.builder();
  const ElementType type = a.operand.type();
  const int depth = kDepthBytes / ByteWidth(type);
  Values blocks;
  const size_t count = b.operand.extent() / 2;
  for (size_t i = 0; i < sums.size(); i += count)
    blocks.push_back(MakeStruct(builder, ArrayRef(sums).slice(i, count)));
  // Orders what wrote the registers before the wgmmas that use them (9.7.15.7.1).
  NVVM::WgmmaFenceAlignedOp::create(builder);
  for (int k = 0; k < a.operand.depth(); k += depth) {
    const Value right = b.operand.Descriptor(b.place, 0, k);
    for (auto [i, block] : llvm::enumerate(blocks)) {
      block = NVVM::WgmmaMmaAsyncOp::create(
          builder, block.getType(), block, a.operand.Descriptor(a.place, row + i * kBlockRows, k),
          right, builder.getAttr<NVVM::MMAShapeAttr>(kBlockRows, b.operand.extent(), depth),
          WgmmaType(type), WgmmaType(type),
          IsFloat(type) ? NVVM::WGMMATypes::f32 : NVVM::WGMMATypes::s32,
          accumulate || k > 0 ? NVVM::WGMMAScaleOut::one : NVVM::WGMMAScaleOut::zero,
          NVVM::WGMMAScaleIn::one, NVVM::WGMMAScaleIn::one,
          a.operand.k_major() ? NVVM::MMALayout::row : NVVM::MMALayout::col,
          b.operand.k_major() ? NVVM::MMALayout::col : NVVM::MMALayout::row,
          NVVM::MMAIntOverflowAttr());
    }
  }
  NVVM::WgmmaGroupSyncAlignedOp::create(builder);
  sums.clear();
  for (const Value block : blocks) sums.append(FieldsOf(builder, block));
}

void StartProduct(Kernel& kernel, ArrayRef<Value> a, const StagedTile& b, Values& sums) {
  Builder& builder = kernel.builder();
  NVVM::WgmmaFenceAlignedOp::create(builder);
  for (int k = 0; k < b.operand.depth(); k += 16) {
    sums = MultiplyFromRegisters(builder, a.slice(k / 4, 4), b.operand,
                                 b.operand.Descriptor(b.place, 0, k), sums);
  }
  NVVM::WgmmaGroupSyncAlignedOp::create(builder);
}

void PinRegisters(Kernel& kernel, Values& registers) {
  for (Value& value : registers) {
    value = Assembly(kernel.builder(), value.getType(), value, "",
                     value.getType().isF32() ? "=f,0" : "=r,0");
  }
}

}  // namespace gridmark::codegen
